"""What each result is called, and which result a user means by a name.

A label, such as "gpt-5/htp [hints=range]", is what the terminal and the exports show and what
`bench compare` takes. The page is made to be published, so it shows a public label, such as
"gpt-5/htp, hints=range", which holds no folder or key.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from urllib.parse import urlsplit

from dialmark.errors import InputError
from dialmark.store.results import NO_PROMPT, Result, Setup
from dialmark.text import redact, without_folders

_LONGEST_VALUE = 24


def label(model: str, prompt: str, variant: str) -> str:
    """Return a label: "geometry", "gpt-5/htp" or "gpt-5/htp [hints=range]"."""
    name = model if prompt == NO_PROMPT else f"{model}/{prompt}"
    return f"{name} [{variant}]" if variant else name


def public_label(public_model: str, public_variant: str) -> str:
    return f"{public_model}/{public_variant}" if public_variant else public_model


def public_name(name: str) -> str:
    """Return a name or an id without its folders. Only one with a URL in it can hold a login."""
    return redact(name) if "://" in name else without_folders(name)


def public_prompt(setup: Setup) -> str:
    """Return the prompt's public name, which is empty for a model that takes none."""
    return "" if setup.prompt == NO_PROMPT else public_name(setup.prompt)


def public_variants(results: Sequence[Result], variants: Sequence[str]) -> list[str]:
    """Return what follows each model's public name: the prompt, the variant and maybe a number."""
    seen: Counter[tuple[str, ...]] = Counter()
    found = []
    for result, variant in zip(results, variants, strict=True):
        parts = [public_prompt(result.setup), redact(variant)]  # a variant quotes settings
        # Two folders of weights can differ only in the part of their path that is cut.
        seen[key := (result.dataset.name, public_name(result.setup.model), *parts)] += 1
        parts.append(f"no. {seen[key]}" if seen[key] > 1 else "")
        found.append(", ".join(filter(None, parts)))
    return found


def ensemble_variant(variant: str, repeats: int) -> str:
    return ", ".join(filter(None, [variant, f"ensemble of {repeats}"]))


def variants(results: Sequence[Result]) -> list[str]:
    """Return for each result any help it was given, and enough to tell it from its namesakes."""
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
            (*words, f"{name}={trait[name]}") if trait.get(name) else words
            for words, trait in zip(parts, traits, strict=True)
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


def find_label(name: str, models: Mapping[str, str], references: Collection[str]) -> str:
    """Return the one label that a user means. `models` maps each competitor's to its model."""
    everyone, wanted = [*models, *references], _words(name)
    for found in (
        [label for label in everyone if label == name],
        [label for label, model in models.items() if model == name],
        [label for label in everyone if _words(label) == wanted],
        [label for label in models if wanted <= _words(label)],
        [label for label in references if wanted <= _words(label)],
    ):
        if len(set(found)) == 1:
            return found[0]
        if found:
            raise InputError(f"{name!r} fits {len(set(found))} results. {choices(found)}")
    raise InputError(f"There is no result called {name!r}. {choices(everyone)}")


def choices(labels: Iterable[str]) -> str:
    """Return the end of an error message, which lists the labels that would do."""
    return "Choose from:" + "".join(f"\n  {label!r}" for label in dict.fromkeys(labels))


def _words(name: str) -> set[str]:
    """Split a name so that "gpt-5/htp", "gpt-5:htp" and "gpt-5 htp" all give the same."""
    return set(re.split(r"[\s/:@,+\[\]]+", name.casefold())) - {""}
