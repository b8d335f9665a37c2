"""Which results come without a bill."""

from urllib.parse import urlsplit

from dialmark.backend import LOOPBACK
from dialmark.scoring.entries import Entry
from dialmark.store.results import Setup

_THIS_MACHINE = (None, *LOOPBACK)


def is_local(setup: Setup) -> bool:
    """Someone else's server may well bill, even if we don't know its prices."""
    return not setup.hosted and urlsplit(setup.server or "").hostname in _THIS_MACHINE


def price(entry: Entry) -> float | None:
    """US dollars per 1,000 readings; None where unknown, as for predictions made elsewhere."""
    known = entry.usage.cost_per_1000
    return 0 if known is None and entry.setup.backend and is_local(entry.setup) else known
