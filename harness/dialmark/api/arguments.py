"""Lists as the command line and Python give them, and a run written back as a command."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dialmark.running.catalog import MODEL_FILE, load_model_folder
from dialmark.running.functions import ReadingFunction, function_model
from dialmark.running.options import HINTS
from dialmark.running.prompts import BUILT_IN, Prompt, load_prompt

ModelName = str | Path | ReadingFunction


def listed(given: Any) -> list[Any]:
    """One item, several, or names joined by commas."""
    several = isinstance(given, Iterable) and not isinstance(given, str) and not callable(given)
    items: list[Any] = []
    for item in given if several else [given]:
        if isinstance(item, str) and not ("," in item and os.path.exists(item)):  # noqa: PTH110
            items += filter(None, map(str.strip, item.split(",")))
        else:
            items.append(item)
    return items


def prompts_named(given: str | Path | Iterable[str | Path]) -> list[Prompt]:
    names = (each for name in listed(given) for each in (BUILT_IN if name == "all" else [name]))
    return list(dict.fromkeys(map(load_prompt, names)))


def usual_prompts(models: Iterable[ModelName]) -> list[str]:
    """`htp`, unless a model was trained on a prompt: it would look poor on any other."""
    paths = (Path(model).expanduser() for model in models if not callable(model))
    rows = (load_model_folder(path).row for path in paths if os.path.isfile(path / MODEL_FILE))  # noqa: PTH113
    return list(dict.fromkeys(row["prompt"] for row in rows if "prompt" in row)) or ["htp"]


def hints_named(given: str | Iterable[str]) -> tuple[str, ...]:
    names = {name.lower() for name in listed(given)}
    return tuple(sorted(HINTS if "all" in names else names))


def as_command(options: Mapping[str, Any]) -> str:
    """The command that repeats a run. It gets published, so it shows no absolute path."""
    words = ["bench", "run"]
    for name, value in options.items():
        option = f"--{name.replace('_', '-')}"
        if isinstance(value, Mapping):
            for key, item in value.items():
                text = _portable(item) if isinstance(item, str | Path) else json.dumps(item)
                words += [option, f"{_portable(key)}={text}"]
        elif value is True:
            words.append(option)
        elif value:
            items = value if isinstance(value, list | tuple) else [value]
            words += [option, ",".join(map(_portable, items))]
    return shlex.join(words)


def _portable(item: Any) -> str:
    if callable(item):
        return f"<function {function_model(item).name}>"
    text = str(item)
    backend, colon, rest = ("", "", text) if Path(text).is_absolute() else text.partition(":")
    if not (path := Path(rest)).is_absolute():
        return text
    inside = path.is_relative_to(Path.cwd()) and Path.cwd() != Path(path.anchor)
    return f"{backend}{colon}{path.relative_to(Path.cwd()) if inside else path.name}"
