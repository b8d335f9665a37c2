"""Replicas of one model as Ray actors. They get photos and return replies, and store nothing."""

import asyncio
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dialmark.backend import Backend, BackendError, ModelFailed, Reply, Request, TryAgain
from dialmark.models.deployment import Deployment
from dialmark.models.revisions import weight_files
from dialmark.running.workers.process import ProcessWorker

PIECE_BYTES = 64 * 2**20
REPLACEMENTS = 3  # for each replica
NO_NODE_SECONDS = 60


def live_nodes() -> list[dict[str, float]]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


@dataclass(frozen=True)
class Resources:
    cores: float
    gpus: float
    memory: int

    def replicas_that_fit(self) -> int:
        """How many replicas an idle cluster could hold."""
        wanted = {"CPU": self.cores, "GPU": self.gpus, "memory": self.memory}
        return sum(
            int(min(node.get(kind, 0) // amount for kind, amount in wanted.items() if amount))
            for node in live_nodes()
        )


class Replica:
    """Runs on a worker. Errors are returned, since Ray would wrap them in a traceback."""

    def __init__(self, deployment: Deployment) -> None:
        self._weights = tempfile.TemporaryDirectory(prefix="dialmark-")
        if deployment.weights_folder:
            deployment = replace(deployment, model=replace(deployment.model, id=self._weights.name))
        self._worker = ProcessWorker(deployment)

    async def receive(self, name: str, piece: bytes) -> None:
        file = Path(self._weights.name) / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as content:
            content.write(piece)

    async def call(self, method: str, *arguments: Any) -> Any:
        try:
            return await getattr(self._worker, method)(*arguments)
        except BackendError as error:
            return error

    async def close(self) -> None:
        await self._worker.close()
        self._weights.cleanup()


class RayWorker(Backend):
    """Keeps some replicas alive, and passes each call on to one of them."""

    def __init__(self, deployment: Deployment, needs: Resources, count: int) -> None:
        super().__init__(deployment.model)
        self._deployment = deployment
        self._needs = needs
        self._count = count
        self._supervisors: list[asyncio.Task[None]] = []
        self._actors: list[Any] = []
        self._load: dict[Any, int] = {}  # the calls that each ready replica holds
        self._lost: dict[Any, asyncio.Future[None]] = {}
        self._actor_by_photo: dict[int, Any] = {}  # by the hash of a recent one
        self._failure = "no replica is left"

    def capacity(self) -> int:
        return self._deployment.capacity * max(1, len(self._load))

    async def open(self) -> None:
        if not self._needs.replicas_that_fit():
            raise ModelFailed(self._no_room())
        self._supervisors = [asyncio.create_task(self._supervise()) for _ in range(self._count)]
        await self._any_ready()

    async def ask(self, request: Request) -> Reply:
        import ray

        await self._any_ready()
        actor = self._pick(hash(request.photo))
        self._load[actor] += 1
        try:
            outcome = await actor.call.remote("ask", request)
        except ray.exceptions.RayError as error:
            outcome = ModelFailed(f"a Ray worker was lost ({type(error).__name__})")
        finally:
            if actor in self._load:
                self._load[actor] -= 1
        if isinstance(outcome, ModelFailed):  # this replica has failed, but another may work
            if self._load.pop(actor, None) is not None:
                self._failure = str(outcome)
                self._lost[actor].set_result(None)
            raise TryAgain(str(outcome))
        if isinstance(outcome, BackendError):
            raise outcome
        reply: Reply = outcome
        return reply

    async def close(self) -> None:
        import ray

        for supervisor in self._supervisors:
            supervisor.cancel()
        try:
            closing = (actor.close.remote() for actor in self._load)
            await asyncio.wait_for(asyncio.gather(*closing, return_exceptions=True), 20)
        finally:
            for actor in self._actors:
                ray.kill(actor)

    def _pick(self, photo: int) -> Any:
        """A photo's calls go to one replica, whose caches then hit. Else to the least busy."""
        actor = self._actor_by_photo.get(photo)
        if actor not in self._load:
            actor = self._actor_by_photo[photo] = min(self._load, key=self._load.__getitem__)
            if len(self._actor_by_photo) > 4 * self.capacity():
                del self._actor_by_photo[next(iter(self._actor_by_photo))]
        return actor

    async def _any_ready(self) -> None:
        without_room = 0.0
        while not self._load:
            if all(supervisor.done() for supervisor in self._supervisors):
                raise ModelFailed(self._failure)
            without_room = 0 if self._needs.replicas_that_fit() else without_room + 0.2
            if without_room > NO_NODE_SECONDS:
                raise ModelFailed(self._no_room())
            await asyncio.sleep(0.2)

    async def _supervise(self) -> None:
        """Keep one replica alive. A new one waits until the cluster has room for it."""
        import ray

        needs = self._needs
        actor_class = ray.remote(Replica).options(
            num_cpus=needs.cores, num_gpus=needs.gpus, memory=needs.memory
        )
        for _ in range(1 + REPLACEMENTS):
            actor = actor_class.remote(self._deployment)
            self._actors.append(actor)
            try:
                for name, piece in _pieces(self._deployment.weights_folder):
                    await actor.receive.remote(name, piece)
                if failure := await actor.call.remote("open"):
                    self._failure = str(failure)
                    ray.kill(actor)
                    return
                self._lost[actor] = asyncio.get_running_loop().create_future()
                self._load[actor] = 0
                await self._lost[actor]
            except ray.exceptions.RayError as error:
                self._failure = f"a Ray worker was lost: {str(error).strip().splitlines()[-1]}"
            ray.kill(actor)

    def _no_room(self) -> str:
        needs = self._needs
        return (
            f"no node of the Ray cluster has {needs.cores:g} cores, {needs.gpus:g} GPUs and "
            f"{needs.memory / 2**30:g} GB. Add one, or change the model's catalog row."
        )


def _pieces(folder: Path | None) -> Iterator[tuple[str, bytes]]:
    """Yield a folder of weights in pieces, since nodes share no disk with the driver."""
    for name in weight_files(folder) if folder else ():
        with Path(str(folder), name).open("rb") as file:
            yield name, b""  # an empty file exists too
            while piece := file.read(PIECE_BYTES):
                yield name, piece
