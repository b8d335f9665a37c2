"""`bench compare`: paired differences between two results."""

import sys
from pathlib import Path
from typing import Any

import click

from dialmark.cli.options import dataset_option
from dialmark.cli.score import scoring_options


def _is_named_after(model: str, file: Path) -> bool:
    return model == file.stem or model.startswith(f"{file.stem} (") or f"/{file.name}" in model


@click.command()
@click.argument("names", nargs=-1, metavar="DIR A B")
@dataset_option(help="Leave out DIR, and take A and B for files of predictions on these labels.")
@scoring_options
def compare(
    names: tuple[str, ...],
    dataset: str | None,
    split: str | None,
    columns: dict[str, str],
    encoding: str | None,
    format: str,
    metrics: str | None,
    **rules: Any,
) -> None:
    """Say whether one result really differs from another, on the samples that both have.

    A and B are each a model, model/prompt, a label as the tables show it, "constant", or a
    file of predictions.

    \b
      bench compare results/builtin smolvlm-256m/htp smolvlm-256m/cot
      bench compare --dataset labels.csv ours.csv theirs.json
    """
    from dialmark.api.score import score
    from dialmark.reporting.export import render_comparison
    from dialmark.scoring import Rules

    if len(names) != (2 if dataset else 3):
        raise click.UsageError("Give DIR A B, or --dataset PATH and two files of predictions.")
    *folders, a, b = names
    files = [name for name in (a, b) if dataset or Path(name).is_file()]
    scores = score(
        *folders,
        dataset=dataset,
        predictions=files,
        split=split,
        columns=columns,
        encoding=encoding,
        rules=Rules(**rules),
    )
    # The results of the files come last.
    rows = dict(zip(dict.fromkeys(files[::-1]), scores.entries[::-1], strict=False))
    if any(not _is_named_after(row.setup.model, Path(file)) for file, row in rows.items()):
        raise click.UsageError("A and B are one model each. `bench score` ranks a file of several.")
    a, b = (rows[name].label if name in rows else name for name in (a, b))
    pairs = scores.pair_up(a, b)
    if format == "table":
        from dialmark.reporting.terminal import print_comparison

        print_comparison(pairs, metrics)
    else:
        click.echo(render_comparison(pairs, format, metrics), nl=False)
    sys.exit(1 if any(pair.a.errors or pair.b.errors for _, pair in pairs) else 0)
