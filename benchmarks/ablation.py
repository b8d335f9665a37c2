"""MRLM's ablation as in the DialBench paper's tables, with paired intervals. It trains nothing.

    python benchmarks/ablation.py RESULTS...

RESULTS are output folders of `bench run` with the models mrlm, no-kfm, no-moe and neither.
"""

import sys
from dataclasses import replace
from pathlib import Path

import dialmark
from dialmark.scoring import score_results
from dialmark.scoring.columns import column_values, natural_order
from dialmark.store.loading import load_results

METRICS = {"acc_eps": "Acc-ε", "acc_theta": "Acc-θ", "nmae": "nMAE"}


def line(name, count, scores, other):
    compared = dialmark.compare(scores, "mrlm", other).set_index("metric")
    cells = [
        f"{row.value_a:.1%} / {row.value_b:.1%} | {row.difference * 100:+.1f} "
        f"({row.low * 100:+.1f} to {row.high * 100:+.1f})"
        for row in compared.loc[list(METRICS)].itertuples()
    ]
    print(f"| {name} | {count} | {' | '.join(cells)} |")


def header(title):
    print(f"\n| {title} | n | " + " | ".join(f"{m} | Difference" for m in METRICS.values()) + " |")
    print("|---" * (2 + 2 * len(METRICS)) + "|")


def only(result, ids):
    return replace(result, attempts=tuple(a for a in result.attempts if a.sample_id in ids))


def main(folders):
    results = load_results(*folders)
    samples = results[0].dataset.samples
    header("`mrlm` against")
    scores = score_results(results)
    for other in ("no-kfm", "no-moe", "neither", "constant"):
        line(other, len(samples), scores, other)
    for column, other in [("design", "no-kfm"), ("conditions", "no-moe")]:
        header(f"`mrlm` / `{other}`")
        for value in natural_order({v for s in samples for v in column_values(s, column)}):
            ids = {sample.id for sample in samples if value in column_values(sample, column)}
            line(value, len(ids), score_results([only(each, ids) for each in results]), other)


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
