"""The ledger: every call of one deployment that may be billed, written down before it is sent."""

from collections import defaultdict
from pathlib import Path

import msgspec

from dialmark.store.files import Journal


class Charge(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One sending of a call. A later line with the same id replaces the earlier one."""

    id: str
    key: str = ""  # of the call
    cost: float = 0  # in dollars; the most that it can cost, until it is confirmed
    confirmed: bool = False
    unasked: bool = False  # it was sent without a yes or a budget


_FINISHED = Charge("finished")


class Ledger:
    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.journal = Journal(path)
        self.charges: dict[str, Charge] = {}
        self.finished = False  # the latest run reached its end
        self._ids_by_key: dict[str, list[str]] = defaultdict(list)
        self._unasked: set[str] = set()
        for charge in self.journal.read(Charge, content):
            self._apply(charge)

    def record(self, charge: Charge) -> None:
        self.journal.append(charge)
        self._apply(charge)

    def finish(self) -> None:
        if not self.finished:
            self.record(_FINISHED)

    def charges_for(self, key: str) -> list[Charge]:
        """Return each sending of a call. There are several if responses were lost."""
        return [self.charges[id] for id in self._ids_by_key.get(key, ())]

    def unasked_charges(self) -> list[Charge]:
        """Return what was sent unasked since a run last finished or got a yes."""
        return [self.charges[id] for id in self._unasked]

    def close(self) -> None:
        self.journal.close()

    def write_again(self) -> None:
        """Write all that is in memory to a new file at the same path."""
        self.close()
        for charge in self.charges.values():
            self.journal.append(charge)

    def _apply(self, charge: Charge) -> None:
        self.finished = charge == _FINISHED
        if self.finished:
            self._unasked.clear()
            return
        if charge.id not in self.charges:
            self._ids_by_key[charge.key].append(charge.id)
            if charge.unasked:
                self._unasked.add(charge.id)
            else:
                self._unasked.clear()
        self.charges[charge.id] = charge
