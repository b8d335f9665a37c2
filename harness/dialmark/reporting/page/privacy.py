"""Keeps the author's folders and keys out of a page that is meant to be published."""

import re
from collections.abc import Mapping
from typing import Any

_FOLDERS = re.compile(
    r"""(?: file:// | (?<![\w./\\<>)\]-]) (?!(?<=:)//) )  # not inside a word, a tag or a URL
        (?: ~ | [A-Za-z]: )? [/\\]{1,2}                   # the root
        (?: (?!\s) (?![^\s/\\]*\.[a-z]{2,5}\s)            # a folder, and not "a.jpg is ..."
            (?: [^/\\\n'":] | \b'\b ){1,255}              # it may hold spaces and apostrophes,
            (?<![\s,=(]) [/\\]{1,2}                       # but doesn't run on into the next path
        )*
        (?=[\w.])""",
    re.VERBOSE,
)
_URL = re.compile(r"""(?<=://)(?:[^/\s]*@)?([^\s?'"]*)(?:\?[^\s'"]*)?""")
_SECRET_NAME = r"(?<![a-z])(?:(?:api)?key|token|secret|password|authorization)"
_SECRET_VALUE = re.compile(
    rf"""({_SECRET_NAME}['"]?(?:=|(?<=['"]):\s*))(?:"[^"]*"|'[^']*'|[^\s'"]+)""", re.IGNORECASE
)
_HIDDEN = "(hidden)"


def public(text: str) -> str:
    """The text with absolute paths cut to their last part, and credentials removed."""
    text = _URL.sub(r"\1", text)
    text = _SECRET_VALUE.sub(rf"\1{_HIDDEN}", text)
    return _FOLDERS.sub("", text)


def public_value(value: Any, name: str = "") -> str:
    """A setting, or a nest of them, as one line of public text."""
    if re.search(rf"{_SECRET_NAME}$", name, re.IGNORECASE):
        return _HIDDEN
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{key} {public_value(item, str(key))}" for key, item in value.items())
        return f"({pairs})" if name else pairs
    if isinstance(value, list | tuple):
        return ", ".join(public_value(item, name) for item in value)
    return public(str(value))
