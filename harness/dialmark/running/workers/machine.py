"""The machine that local models run on: this one, unless `--ray` names a cluster."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dialmark.backend import Backend
from dialmark.errors import InputError, install_hint
from dialmark.models.deployment import Deployment
from dialmark.running.job import Job


class Machine:
    one_at_a_time = True  # local models take turns, since each wants all the memory and cores

    def call(
        self, function: Callable[..., Deployment], deployment: Deployment, *arguments: Any
    ) -> Deployment:
        """Call a function of the deployment where the model will run."""
        return function(deployment, *arguments)

    def worker(self, job: Job, all_jobs: Sequence[Job]) -> Backend:
        """Return a backend that passes the job's calls on to the model's process."""
        from dialmark.running.workers.process import ProcessWorker

        return ProcessWorker(job.deployment)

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


@contextmanager
def open_machine(ray_address: str | None) -> Iterator[Machine]:
    if ray_address is None:
        yield Machine()
        return
    if find_spec("ray") is None:
        raise InputError(f"--ray needs Ray: {install_hint('ray')}.")
    from dialmark.running.workers.cluster import connect

    with connect(ray_address) as cluster:
        yield cluster
