"""Finding backends by entry point, the built-in ones like any other."""

import logging
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from inspect import iscoroutinefunction

from dialmark.backend import Backend

log = logging.getLogger(__name__)


@cache
def installed() -> dict[str, EntryPoint]:
    return {plugin.name: plugin for plugin in entry_points(group="dialmark.backends")}


@cache
def load_backend(name: str) -> type[Backend] | str:
    """Return the backend's class, or the reason that it can't be loaded."""
    if name not in installed():
        return f"install the package that provides the backend {name!r}"
    plugin = installed()[name]
    try:
        loaded = plugin.load()
        if not (isinstance(loaded, type) and issubclass(loaded, Backend)):
            raise TypeError("it is not a subclass of dialmark.backend.Backend")
        if not iscoroutinefunction(loaded.ask):
            raise TypeError("write `async def ask`")
    except (Exception, SystemExit) as error:
        log.warning("Skipped the broken backend plugin %r (%s): %s", name, plugin.value, error)
        return f"repair or uninstall the backend plugin {name!r}: {error}"
    return loaded
