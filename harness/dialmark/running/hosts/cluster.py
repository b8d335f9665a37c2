"""A Ray cluster as the place for local models. Ray decides only where their processes live."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any
from unittest.mock import patch
from urllib.parse import urlsplit

from dialmark.backend import Settings
from dialmark.errors import InputError
from dialmark.running.hosts.replicas import Needs, Replicas, live_nodes
from dialmark.running.plan import Job
from dialmark.running.readers import Reader, examine, with_revision

if TYPE_CHECKING:
    from dialmark.running.scheduler import Place

CORES_PER_REPLICA = 4  # a small model gains more from another replica than from more threads


class Cluster:
    def examine(self, reader: Reader, overrides: Settings) -> Reader:
        return self._on_a_worker(examine, reader, overrides)

    def with_revision(self, reader: Reader) -> Reader:
        return self._on_a_worker(with_revision, reader)

    def hardware(self) -> str:
        nodes = live_nodes()
        cores, gpus = (sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU"))
        return f"Ray cluster of {len(nodes)} node(s), {cores:g} cores, {gpus:g} GPUs"

    def for_jobs(self, jobs: Sequence[Job]) -> "Place":
        """Each local model gets an equal share of the cluster, and at least one replica."""
        pending = {job.reader.key: len(job.pending) for job in jobs if job.reader.backend.local}
        sharing = sum(map(bool, pending.values()))

        def place(reader: Reader) -> tuple[Replicas, str]:
            needs = _needs(reader)
            useful = -(-pending[reader.key] // reader.capacity)
            count = max(1, min(needs.fit() // sharing, useful))
            return Replicas(reader, needs, count), reader.key

        return place

    def _on_a_worker(self, ask: Callable[..., Reader], reader: Reader, *arguments: Any) -> Reader:
        """What can run, and with which settings, depends on the workers and not on the driver."""
        import ray

        if not reader.backend.local or reader.folder:  # a folder is on the driver's disk
            return ask(reader, *arguments)
        nodes = [node for node in ray.nodes() if node["Alive"]]
        best = max(nodes, key=lambda n: [n["Resources"].get(kind, 0) for kind in ("GPU", "CPU")])
        there = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(best["NodeID"], True)
        task = ray.remote(ask).options(num_cpus=0, scheduling_strategy=there)
        try:
            found: Reader = ray.get(task.remote(reader, *arguments))
        except ray.exceptions.RayError as error:
            raise InputError(
                f"A Ray worker can't examine {reader.model.name}: {str(error).splitlines()[-1]}. "
                "Every node needs the same dialmark, extras and plugins."
            ) from error
        return found


def _needs(reader: Reader) -> Needs:
    row, nodes = reader.model.row, live_nodes()
    gpus = 0.0
    if any(node.get("GPU") for node in nodes):
        wanted = row.get("gpus", 1 if "device" in reader.settings else 0)
        gpus = max(wanted, reader.settings.get("tensor_parallel") or 0)
    smallest = min((node["CPU"] for node in nodes if node.get("CPU")), default=1)
    cores = row.get("cpus") or (1 if gpus else min(CORES_PER_REPLICA, smallest))
    return Needs(cores, gpus, 0 if gpus else int(row.get("memory_gb", 0) * 2**30))


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Tasks that ask for no GPU still see the node's, so that `examine` can size them up.
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Ray's switch for loopback only
    elif address != "auto":
        _require_listening(address)
    import ray

    if ray.is_initialized():  # by the caller, who also ends it
        yield Cluster()
        return
    own = (
        {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == "local" else {}
    )
    try:
        with without_api_server():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"Can't join Ray at {address}: {error}") from error
    try:
        yield Cluster()
    finally:
        ray.shutdown()


def without_api_server() -> AbstractContextManager[Any]:
    """Ray starts one even with the dashboard and usage statistics off, and it then probes the
    clouds' metadata addresses. There is no switch for that, and we need nothing of it."""
    return patch("ray._private.node.Node.start_api_server")


def _require_listening(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    try:
        url = urlsplit(f"//{address}")
        socket.create_connection((url.hostname, url.port or 0), timeout=5).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error}). Give the HOST:PORT that "
            "`ray start --head` printed, or use --ray local."
        ) from error
