"""Short words that tell apart the results of one model and prompt."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from urllib.parse import urlsplit

from dialmark.store.results import Result, Setup

_LONGEST_VALUE = 24


def variants(results: Sequence[Result]) -> list[str]:
    """For each result, any help it was given and just enough to tell it from its namesakes."""
    namesakes = defaultdict(list)
    for result in results:
        namesakes[result.setup.model, result.setup.prompt].append(result.setup)
    # Each list of words is in the order of its namesakes, and so of the results.
    words = {name: iter(_distinguish(setups)) for name, setups in namesakes.items()}

    seen: Counter[tuple[str, ...]] = Counter()
    found = []
    for result in results:
        name = result.setup.model, result.setup.prompt
        parts = next(words[name])
        key = (result.dataset.name, *name, *parts)
        seen[key] += 1
        found.append(", ".join([*parts, f"#{seen[key]}"] if seen[key] > 1 else parts))
    return found


def _distinguish(setups: Sequence[Setup]) -> list[tuple[str, ...]]:
    parts = [_help_given(setup) for setup in setups]
    traits = [_traits(setup) for setup in setups]
    settings = sorted({name for setup in setups for name in setup.settings})
    for name in ("backend", "server", *settings, "max_side", "rev", "template"):
        longer = [
            (*own, f"{name}={trait[name]}") if trait.get(name) else own
            for own, trait in zip(parts, traits, strict=True)
        ]
        if len(set(longer)) > len(set(parts)):
            parts = longer
    return parts


def _help_given(setup: Setup) -> tuple[str, ...]:
    hints = (f"hints={'+'.join(setup.hints)}",) if setup.hints else ()
    return (*hints, "constrained") if setup.constrain else hints


def _traits(setup: Setup) -> dict[str, str]:
    return {name: _short(value) for name, value in setup.settings.items()} | {
        "backend": setup.backend,
        "server": urlsplit(setup.server or "").netloc.rpartition("@")[2],
        "max_side": str(setup.max_side or ""),
        "rev": setup.revision[:7] if len(setup.revision) > _LONGEST_VALUE else setup.revision,
        "template": setup.prompt_hash[:6],
    }


def _short(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return text if len(text) <= _LONGEST_VALUE else f"...{text[3 - _LONGEST_VALUE :]}"
