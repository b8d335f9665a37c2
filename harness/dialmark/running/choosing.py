"""From the names in `--models` to readers, each on the first of its backends that can run it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dialmark.backend import Backend, Model, Settings
from dialmark.errors import InputError, install_hint
from dialmark.running.catalog import MODEL_FILE, load_catalog, load_model_folder
from dialmark.running.functions import FunctionBackend, ReadingFunction, function_model
from dialmark.running.options import Options
from dialmark.running.plugins import installed, load_backend
from dialmark.running.readers import Reader, examine
from dialmark.wording import some

NAMES_SHOWN = 4
Examine = Callable[[Reader, Settings], Reader]


@dataclass(frozen=True)
class Skip:
    model: str
    reason: str  # and what would enable it
    named: bool = False


def choose(
    names: Sequence[str | Path | ReadingFunction], options: Options, examine: Examine = examine
) -> tuple[list[Reader], list[Skip]]:
    """A reader with an obstacle is kept if it was named: its replies may all be stored."""
    catalog = load_catalog(options.catalog)
    wanted: dict[tuple[str, str], tuple[Model, bool]] = {}
    for name in names:
        for model, named in _resolve(name, catalog):
            identity = (model.name, model.id + str(id(model.row.get("function"))))
            wanted[identity] = model, named or wanted.get(identity, (model, False))[1]
    readers, skips = [], []
    for model, named in wanted.values():
        found = pick_backend(model, options, examine)
        if isinstance(found, Reader) and (named or not found.obstacle):
            readers.append(replace(found, named=named))
        else:
            skips.append(Skip(model.name, obstacle_of(found) or "", named))
    _check_settings(options.settings, readers, skips)
    return readers, skips


def pick_backend(model: Model, options: Options, examine: Examine = examine) -> Reader | str:
    """The reader for a model, with an obstacle if no backend can run it; or only the reason."""
    if "function" in model.row:
        return examine(Reader("function", FunctionBackend, model, {}), {})
    tried: list[Reader | str] = []
    for name in model.row["backends"]:
        backend = load_backend(name)
        if isinstance(backend, str):
            tried.append(backend)
            continue
        reader = examine(Reader(name, backend, model, {}), _overrides(options.settings, model))
        obstacle = _retirement(model) or reader.obstacle or _unsuited(backend, options)
        if not obstacle:
            return reader
        tried.append(replace(reader, obstacle=obstacle))
    # Installing vLLM is the hardest way out, so it is named only if it is the only one.
    tried.sort(key=lambda found: obstacle_of(found) != install_hint("vllm"))
    return tried[-1] if tried else model.row.get("unsupported", "no backend can run it")


def by_reason(skips: Sequence[Skip]) -> list[tuple[str, str]]:
    """The names of the models that share each reason, and the reason."""
    names = defaultdict(list)
    for skip in skips:
        names[skip.reason].append(skip.model)
    return [(some(models, NAMES_SHOWN), reason) for reason, models in names.items()]


def obstacle_of(found: Reader | str) -> str | None:
    return found if isinstance(found, str) else found.obstacle


def groups_of(model: Model) -> list[str]:
    backends = [load_backend(name) for name in model.row["backends"]]
    hosted = any(not isinstance(backend, str) and not backend.local for backend in backends)
    return ["all", "hosted" if hosted else "local", *model.row.get("groups", ())]


def _resolve(
    name: str | Path | ReadingFunction, catalog: Mapping[str, Model]
) -> Iterator[tuple[Model, bool]]:
    """The models that a name stands for, and whether it names them outright."""
    if callable(name):
        yield function_model(name), True
        return
    text = str(name)
    backend, _, id = text.partition(":")
    groups = {"all", "local", "hosted"}.union(*(m.row.get("groups", ()) for m in catalog.values()))
    if isinstance(name, str) and text.lower() in catalog.keys() | groups and text not in catalog:
        text = text.lower()
    if isinstance(name, str) and text in catalog:
        yield catalog[text], True
    elif isinstance(name, str) and text in groups:
        yield from ((model, False) for model in catalog.values() if text in groups_of(model))
    elif backend in installed() and id:
        yield _outside_catalog(backend, id, catalog), True
    elif text in installed() and not Path(text, MODEL_FILE).exists() and _needs_no_id(text):
        yield Model(text, text, {"backends": [text]}), True
    elif Path(text).expanduser().is_dir():
        yield load_model_folder(Path(text).expanduser()), True
    else:
        close = get_close_matches(text, [*catalog, *groups], n=3)
        guess = f" Did you mean {' or '.join(close)}?" if close else ""
        raise InputError(
            f"Unknown model {text.partition('@')[0]!r}.{guess} Use a name from `bench models`, "
            f"a folder that `bench train` wrote, or BACKEND:ID with one of: "
            f"{', '.join(sorted(installed()))}."
        )


def _needs_no_id(backend: str) -> bool:
    """A plugin may hold just one reader. Our own backends all need to be told a model."""
    return not installed()[backend].module.startswith(("dialmark_backends", "dialmark_training"))


def _outside_catalog(backend: str, id: str, catalog: Mapping[str, Model]) -> Model:
    if re.search(r"://[^/]*@|://.*\?", id):
        raise InputError(
            "A server's address is stored with the results, so it can't hold a login or a query. "
            "Put the key in a variable and name that: --set api_key_env=MY_KEY."
        )
    loaded = load_backend(backend)
    folder = Path(id).expanduser()
    if not isinstance(loaded, str) and loaded.local and folder.is_dir():
        has_row = (folder / MODEL_FILE).exists()
        model = load_model_folder(folder) if has_row else Model("", str(folder.resolve()))
        name = f"{backend}:{folder.resolve().name}"
    else:
        # A snapshot such as gpt-4o-2024-08-06, or a model tuned from it, is like its base model.
        base = re.sub(r"^ft:([^:]*):.*", r"\1", id)
        names = (id, re.sub(r"-\d{4}-\d\d-\d\d$", "", base))
        rows = [model for model in catalog.values() if backend in model.row["backends"]]
        like = next((model.row for model in rows if model.id in names), {})
        like = like if like.get("id") == id else {k: v for k, v in like.items() if k != "price"}
        model = next((model for model in rows if model.name == id != model.id), Model("", id, like))
        name = f"{backend}:{id}"
    # Who names a backend and an id knows better than the catalog's dates.
    row = {key: value for key, value in model.row.items() if key != "retires"}
    return Model(name, model.id, row | {"backends": [backend]})


def _retirement(model: Model) -> str | None:
    retires = model.row.get("retires")
    if not retires or date.fromisoformat(str(retires)) > date.today():
        return None
    successor = model.row.get("successor")
    return f"retired on {retires}" + (f"; use its successor {successor}" if successor else "")


def _unsuited(backend: type[Backend], options: Options) -> str | None:
    if options.constrain and backend.takes_prompt and not backend.can_constrain:
        return "its backend can't force a format: leave out --constrain"
    return None


def _overrides(settings: Mapping[str, Any], model: Model) -> Settings:
    """The settings for every model, then those given as MODEL:KEY."""
    scoped = [(*key.rpartition(":")[::2], value) for key, value in settings.items()]
    return {
        key: value
        for scope, key, value in sorted(scoped, key=lambda item: bool(item[0]))
        if scope in ("", model.name, model.id)
    }


def _check_settings(
    settings: Mapping[str, Any], readers: Sequence[Reader], skips: Sequence[Skip]
) -> None:
    """A setting that nothing takes is a typing error, and a key must reach one server only."""
    for full_key in settings:
        scope, _, key = full_key.rpartition(":")
        meant = [r for r in readers if scope in ("", r.model.name, r.model.id)]
        takers = [reader for reader in meant if key in reader.settings]
        if scope and not meant and all(skip.model != scope for skip in skips):
            raise InputError(f"--set {full_key}: {scope!r} is not one of the chosen models.")
        if key == "draw" and not takers:
            raise InputError("No chosen model draws pictures. Add geometry to --models.")
        if not takers and any(not reader.obstacle for reader in meant):
            known = sorted({name for reader in meant for name in reader.settings}) or ["none"]
            raise InputError(
                f"No chosen model takes the setting {key!r}. They take: {', '.join(known)}."
            )
        if key == "api_key_env" and len({reader.server for reader in takers}) > 1:
            raise InputError(
                "api_key_env would send one key to several servers. Say whose it is: "
                f"--set {takers[0].model.name}:api_key_env=NAME"
            )
