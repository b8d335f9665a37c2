"""Short words that tell apart the results of one model and prompt."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from urllib.parse import urlsplit

from dialmark.store.records import Result, Setup

_LONGEST_VALUE = 24


def variants(results: Sequence[Result]) -> list[str]:
    """For each result, only the traits in which its namesakes differ, and any help it was given."""
    traits = [_traits(result.setup) for result in results]
    namesakes = defaultdict(list)
    for result, own in zip(results, traits, strict=True):
        namesakes[result.setup.model, result.setup.prompt].append(own)

    seen: Counter[tuple[str, ...]] = Counter()
    names = []
    for result, own in zip(results, traits, strict=True):
        setup = result.setup
        rivals = namesakes[setup.model, setup.prompt]
        parts = [f"hints={'+'.join(setup.hints)}"] if setup.hints else []
        parts += ["constrained"] if setup.constrain else []
        parts += [
            f"{name}={value}"
            for name, value in own.items()
            if any(other.get(name) != value for other in rivals)
        ]
        key = (result.dataset.name, setup.model, setup.prompt, *parts)
        seen[key] += 1
        names.append(", ".join([*parts, f"#{seen[key]}"] if seen[key] > 1 else parts))
    return names


def _traits(setup: Setup) -> dict[str, str]:
    traits = {name: _short(value) for name, value in sorted(setup.settings.items())}
    traits |= {
        "backend": setup.backend,
        "rev": setup.revision[:7] if len(setup.revision) > _LONGEST_VALUE else setup.revision,
        "server": urlsplit(setup.server or "").netloc.rpartition("@")[2],
        "template": setup.prompt_hash[:6],
        "max_side": str(setup.max_side or ""),
    }
    return {name: value for name, value in traits.items() if value}


def _short(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[1 - _LONGEST_VALUE :]}"
