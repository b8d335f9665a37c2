"""What produced the results, without the author's folders and keys."""

import shlex
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from dialmark.reporting.page.names import Names
from dialmark.reporting.page.privacy import public, public_value
from dialmark.scoring.entries import Entry
from dialmark.scoring.scores import Scores

_RUN = {
    "date": "Date",
    "versions": "Versions",
    "hardware": "Hardware",
    "dataset_hash": "Dataset hash",
}


@dataclass(frozen=True)
class Setup:
    model: str
    variant: str
    facts: dict[str, str]


@dataclass(frozen=True)
class Provenance:
    commands: list[str]
    shared: dict[str, str]  # what is the same for every result
    setups: list[Setup]


def provenance(scores: Scores, names: Names) -> Provenance:
    facts = {entry: _facts(entry) for entry in scores.entries}
    shared = {
        name: values.pop()
        for name in ("Dataset", *_RUN.values())
        if len(values := {own.get(name, "") for own in facts.values()}) == 1 and any(values)
    }
    # Each backend adds its own libraries to the versions, so take those that all agree on.
    versions = [entry.result.provenance.get("versions", {}).items() for entry in scores.entries]
    if common := {k: v for own in versions for k, v in own if all((k, v) in o for o in versions)}:
        shared.setdefault("Versions", public_value(common))
    rules = scores.rules
    shared["Scoring rules"] = (
        f"{rules.name}: ε {100 * rules.eps:g}% of the span, θ {100 * rules.theta:g}% of the value, "
        f"gate {rules.gate}, units {rules.units}, errors {rules.errors}"
    )
    shared["Scored by"] = f"dialmark {version('dialmark')}"
    commands = list(dict.fromkeys(own["Command"] for own in facts.values() if "Command" in own))
    setups = []
    for entry, own in facts.items():
        name = names.of[entry]
        where = "" if "Dataset" in shared else f" on {own['Dataset']}"
        apart = {key: value for key, value in own.items() if shared.get(key) != value}
        setups.append(Setup(name.model, name.variant + where, apart))
    return Provenance(commands, shared, setups)


def _facts(entry: Entry) -> dict[str, str]:
    setup, usage, run = entry.setup, entry.usage, entry.result.provenance
    tokens = usage.input_tokens is not None and usage.output_tokens is not None
    facts: dict[str, Any] = {
        "Dataset": entry.dataset,
        "Backend": setup.backend,
        "Model id": setup.model_id,
        "Revision": setup.revision,
        "Answered as": usage.versions,
        "Server": setup.server,
        "Settings": setup.settings,
        "Run settings": run.get("operational"),
        "Prompt hash": setup.prompt_hash,
        "Hints": setup.hints,
        "Constrained replies": setup.constrain and "yes",
        "Longest side": setup.max_side and f"{setup.max_side} px",
        "Repeats": entry.result.repeats,
        "Tokens": tokens and f"{usage.input_tokens:,} in, {usage.output_tokens:,} out",
        **{name: run.get(key) for key, name in _RUN.items()},
    }
    shown = {name: public_value(value) for name, value in facts.items() if value}
    return shown | ({"Command": _command(run["command"])} if run.get("command") else {})


def _command(command: str) -> str:
    """Word by word, so that a quoted path with spaces is cut like any other."""
    try:
        return shlex.join(public(word) for word in shlex.split(command))
    except ValueError:  # not a shell's command line
        return public(command)
