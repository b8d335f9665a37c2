"""Find the records in a JSON document, whichever way it holds them."""

import json
from typing import Any

from dialmark.data.labels.columns import field_of


class _Repeating(dict[str, Any]):
    """An object that repeats a key, of which a dict would silently keep the last."""

    pairs: list[tuple[str, Any]]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    repeating = _Repeating(plain)
    repeating.pairs = pairs
    return repeating


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def record_problem(record: Any) -> str | None:
    if isinstance(record, _Repeating):
        keys = [key for key, _ in record.pairs]
        return f"the key {max(record, key=keys.count)!r} is given twice. Keep one."
    if not isinstance(record, dict):
        return 'not an object such as {"image": "a.jpg", "value": 4.2}.'
    return None


def records(document: Any, bare: str | None) -> list[Any]:
    """From a list, one record, lists under a name or by split, or an object keyed by file name.

    `bare` is the column for the last of these where its values are not objects. Without it, an
    object is always one record.
    """
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    fields = {field_of(key): key for key, value in document.items() if not _holds_records(value)}
    if bare is None or fields.keys() & {"image", "value", "state"}:
        return [document]
    lists = {
        key: value for key, value in document.items() if _holds_records(value) and "." not in key
    }
    if len(lists) == 1 or lists.keys() & {"train", "test"}:
        shared = {key: document[key] for field, key in fields.items() if field and field != "id"}
        by_split = lists.keys() & {"train", "test"}
        return [
            _over({**shared, **({"split": key} if by_split else {})}, record)
            for key, listed in lists.items()
            for record in records(listed, bare)
        ]
    pairs = document.pairs if isinstance(document, _Repeating) else document.items()
    return [_keyed(key, record, bare) for key, record in pairs]


def _holds_records(value: Any) -> bool:
    """A list of objects, or an object keyed by file name."""
    if isinstance(value, dict):
        return bool(value) and all("." in key for key in value)
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _over(defaults: dict[str, Any], record: Any) -> Any:
    return record if record_problem(record) else defaults | record


def _keyed(key: str, record: Any, bare: str) -> Any:
    if not isinstance(record, dict):
        return {"image": key, bare: record}
    names_photo = any(field_of(name) == "image" for name in record)
    return _over({"id" if names_photo else "image": key}, record)
