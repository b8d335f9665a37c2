"""A local model in a separate process, so that its memory is freed and a crash ends only it."""

import asyncio
import os
import pickle
import signal
import sys
from contextlib import suppress
from itertools import count
from typing import Any

from platformdirs import user_log_path

from dialmark.backend import Backend, ModelFailed, Reply, Request
from dialmark.models.deployment import Deployment
from dialmark.running.workers import child
from dialmark.store.files import slug

CLOSING_SECONDS = 15
NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


class ProcessWorker(Backend):
    """Starts the process, and passes each call on to the real backend in it."""

    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment.model)
        self._deployment = deployment
        self._log = user_log_path("dialmark") / f"{slug(deployment.name)}.log"
        self._process: asyncio.subprocess.Process | None = None
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._ended: str | None = None

    def capacity(self) -> int:
        return self._deployment.capacity

    async def open(self) -> None:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._log.unlink(missing_ok=True)  # another run may still be writing to it
        with self._log.open("wb") as log:
            self._process = await asyncio.create_subprocess_exec(
                sys.executable,
                "-P",
                "-m",
                child.__name__,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=os.environ | NO_TELEMETRY,
                start_new_session=True,  # Ctrl-C reaches only the harness, which then ends it
            )
        process = self._process
        self._watchers = asyncio.gather(self._listen(process), self._end_children_on_exit(process))
        self._send(sys.path)
        self._send(self._deployment)
        await self._call("open")

    async def ask(self, request: Request) -> Reply:
        reply: Reply = await self._call("ask", request)
        return reply

    async def close(self) -> None:
        if self._process is None:
            return
        try:
            if not self._waiting:  # else it is interrupted, and busy for who knows how long
                with suppress(ModelFailed, TimeoutError):
                    await asyncio.wait_for(self._call("close"), CLOSING_SECONDS)
        finally:
            await _end(self._process)
            await self._watchers

    async def _call(self, method: str, *arguments: Any) -> Any:
        if self._ended:
            raise ModelFailed(self._ended)
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send((number, method, arguments))
        outcome = await self._waiting[number]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _send(self, message: Any) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(child.frame(message))

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout and process.stdin
        with suppress(asyncio.IncompleteReadError):
            while True:
                length = int.from_bytes(await process.stdout.readexactly(child.LENGTH_BYTES))
                self._settle(*pickle.loads(await process.stdout.readexactly(length)))
        process.stdin.close()
        self._ended = self._describe_exit(await process.wait())
        for number in list(self._waiting):
            self._settle(number, ModelFailed(self._ended))

    async def _end_children_on_exit(self, process: asyncio.subprocess.Process) -> None:
        """A forked child would keep the pipes open, so that the exit would go unnoticed."""
        while process.returncode is None:
            await asyncio.sleep(0.05)
        await _end(process)

    def _settle(self, number: int, outcome: Any) -> None:
        if not (future := self._waiting.pop(number)).cancelled():
            future.set_result(outcome)

    def _describe_exit(self, status: int) -> str:
        if status == -9:
            cause = "was killed, most likely for lack of memory: try a smaller model or batch_size"
        else:
            lines = self._log.read_text(errors="replace").strip().splitlines() or [""]
            cause = f"ended with status {status}: {lines[-1][:300]}"
        return f"its process {cause} (log: {self._log})"


async def _end(process: asyncio.subprocess.Process) -> None:
    """End the process and its children, first by SIGTERM so that shared memory is freed."""
    with suppress(ProcessLookupError, PermissionError):
        if not hasattr(os, "killpg"):
            process.kill()
            return
        try:
            os.killpg(process.pid, signal.SIGTERM)
            for _ in range(child.GRACE_SECONDS * 50):
                await asyncio.sleep(0.02)
                os.killpg(process.pid, 0)  # raises once all have gone
        finally:
            os.killpg(process.pid, signal.SIGKILL)
