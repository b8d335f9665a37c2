"""Choosing between this machine and a cluster."""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from dialmark.backend import Settings
from dialmark.errors import InputError, install_hint
from dialmark.running.plan import Job
from dialmark.running.readers import Reader, examine, with_revision

if TYPE_CHECKING:
    from dialmark.running.scheduler import Place


class Places(Protocol):
    def examine(self, reader: Reader, overrides: Settings) -> Reader: ...
    def with_revision(self, reader: Reader) -> Reader: ...
    def hardware(self) -> str: ...
    def for_jobs(self, jobs: Sequence[Job]) -> "Place": ...


class ThisMachine:
    def examine(self, reader: Reader, overrides: Settings) -> Reader:
        return examine(reader, overrides)

    def with_revision(self, reader: Reader) -> Reader:
        return with_revision(reader)

    def hardware(self) -> str:
        import psutil

        parts = [
            f"{platform.system()} {platform.machine()}",
            f"{os.cpu_count()} cores",
            f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        ]
        # Read from the driver, since importing torch to ask would take seconds.
        for card in sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")):
            parts.append(card.read_text().partition("\n")[0].removeprefix("Model:").strip())
        return ", ".join(parts)

    def for_jobs(self, jobs: Sequence[Job]) -> "Place":
        from dialmark.running.hosts.process import ProcessHost

        return lambda reader: (ProcessHost(reader), "this machine")


@contextmanager
def open_places(ray_address: str | None) -> Iterator[Places]:
    if ray_address is None:
        yield ThisMachine()
        return
    if find_spec("ray") is None:
        raise InputError(f"--ray needs Ray: {install_hint('ray')}.")
    from dialmark.running.hosts.cluster import connect

    with connect(ray_address) as cluster:
        yield cluster
