"""Counts how labelled replies are read: python benchmarks/parser.py [--show] [FILE.jsonl ...]

The files default to tests/cases/*.jsonl, and others follow their format. `--show` lists the misses.
"""

import json
import math
import sys
from collections import Counter
from pathlib import Path

from dialmark.data.samples import Sample
from dialmark.scoring import Rules
from dialmark.scoring.judge import Judged, judge
from dialmark.scoring.parsing import parse_calls
from dialmark.store.results import Attempt, Call

CASES = Path(__file__).parents[1] / "tests" / "cases"


def judge_case(case: dict) -> Judged:
    states = tuple(tuple(names.split("=")) for names in case.get("states", ()))
    if states:
        sample = Sample("0", "0.jpg", state=states[0][0], states=states)
    else:
        sample = Sample("0", "0.jpg", 0, case.get("range_min"), case.get("range_max"), case["unit"])
    calls = (Call(case["reply"], stop=case.get("stop", "stop")),)
    answer = parse_calls(calls, states=states, types=(), unit=sample.unit)
    return judge(sample, Attempt("0", calls, 0), answer, Rules())


def outcome(case: dict, judged: Judged) -> str:
    """Return "misread" for an answer that the reply doesn't give, and "given up" for none."""
    if judged.status != "ok":
        gave_answer = judged.answer.status == "ok"
        return (
            "right" if judged.status == case["status"] else "misread" if gave_answer else "given up"
        )
    if judged.value is None:
        return "right" if judged.state == case.get("state") else "misread"
    same = math.isclose(judged.value, case.get("value", math.nan), rel_tol=1e-6)
    return "right" if same else "misread"


def main() -> None:
    paths = [Path(name) for name in sys.argv[1:] if name != "--show"]
    print("| File | Replies | Right | Given up | Misread |\n|---|--:|--:|--:|--:|")
    for path in paths or sorted(CASES.glob("*.jsonl")):
        counts: Counter[str] = Counter()
        for line in path.read_text("utf-8").split("\n")[:-1]:
            case = json.loads(line)
            judged = judge_case(case)
            counts[found := outcome(case, judged)] += 1
            if found != "right" and "--show" in sys.argv:
                wanted = case.get("value", case.get("state", case["status"]))
                got = judged.answer.state or judged.answer.value
                print(f"{found}: {case['reply']!r} gave {judged.status} {got}, not {wanted}")
        cells = [counts.total(), counts["right"], counts["given up"], counts["misread"]]
        print(f"| {path.stem} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
