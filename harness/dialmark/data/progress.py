"""A progress bar on stderr, wherever one can be drawn."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def can_redraw(console: Console) -> bool:
    """In a notebook rich draws with ipywidgets, and without them shows only a warning."""
    return find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal


def with_progress(items: Iterable[Item], total: int, activity: str) -> Iterable[Item]:
    console = Console(stderr=True)
    if not can_redraw(console):
        return items
    return track(items, activity, total, console=console, transient=True)
