"""The model catalog: the rows that packages ship, then the user's own."""

import logging
import os
import tomllib
from collections.abc import Iterator
from datetime import date
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from dialmark.backend import Model
from dialmark.errors import InputError

MODEL_FILE = "dialmark-model.json"
CATALOG_VARIABLE = "DIALMARK_CATALOG"

log = logging.getLogger(__name__)


class Price(msgspec.Struct):
    input: float
    output: float


class Row(msgspec.Struct):
    """The keys that the harness reads. Backends may read others."""

    id: str
    backends: list[str]
    groups: list[str] = []
    tested: list[str] = []
    settings: dict[str, Any] = {}
    retires: date | None = None
    price: Price | None = None
    memory_gb: float = 0
    gpus: float = 0
    cpus: float = 0
    trained_on: list[str] = []


def load_catalog(own: str | Path | None = None) -> dict[str, Model]:
    """Every row by name. A row in the user's file adds a model, or changes keys of a known one."""
    rows: dict[str, dict[str, Any]] = {}
    own = own or os.environ.get(CATALOG_VARIABLE)
    for file in (*_shipped_files(), *([Path(own)] if own else [])):
        for name, row in _read(file).items():
            known = rows.get(name, {})
            rows[name] = _checked(known | row, f"{file}, model {name!r}")
            rows[name]["settings"] = known.get("settings", {}) | row.get("settings", {})
            if row.get("id", "").startswith((".", "~")):
                rows[name]["id"] = str((file.parent / Path(row["id"]).expanduser()).resolve())
    return {name: Model(name, row["id"], row) for name, row in rows.items()}


def load_model_folder(folder: Path) -> Model:
    """The model in a folder that `bench train` wrote."""
    file = folder / MODEL_FILE
    if not file.is_file():
        raise InputError(
            f"{folder} has no {MODEL_FILE}, so it is not a finished folder of `bench train`. "
            f"For plain weights, use transformers:{folder} or vllm:{folder}."
        )
    try:
        row = {"id": "."} | msgspec.json.decode(file.read_bytes(), type=dict)
    except ValueError as error:
        raise InputError(f"{file} is damaged ({error}). Restore it or train again.") from error
    _checked(row, str(file))
    return Model(folder.resolve().name, str((folder / row["id"]).resolve()), row)


def _shipped_files() -> Iterator[Path]:
    for plugin in entry_points(group="dialmark.catalogs"):
        try:
            yield from sorted(Path(str(files(plugin.module))).glob("*.toml"))
        except Exception as error:
            log.warning("Skipped the broken catalog plugin %r: %s", plugin.name, error)


def _read(file: Path) -> dict[str, dict[str, Any]]:
    try:
        models = tomllib.loads(file.read_text("utf-8-sig"))["models"]
        return msgspec.convert(models, dict[str, dict[str, Any]])
    except KeyError:
        raise InputError(f'{file} has no rows. Start each with [models."NAME"].') from None
    except (OSError, ValueError) as error:
        raise InputError(f"Can't read the catalog {file} as UTF-8 TOML: {error}") from error


def _checked(row: dict[str, Any], where: str) -> dict[str, Any]:
    try:
        msgspec.convert(row, Row)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{where}: {error}. A row needs `id` and `backends`, "
            'and a name with a dot needs quotes: [models."name-2.5"].'
        ) from error
    return row
