"""Serve a network of our own from its trained folder. Only `open` imports torch."""

import asyncio
import pkgutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from dialmark.backend import Backend, ModelFailed, Reply, Request, install_hint
from dialmark_backends.open_models.chat import decode_photo

if TYPE_CHECKING:
    from PIL.Image import Image

BATCH_SIZE = 16
GATHERING_SECONDS = 0.02  # calls that were sent together arrive within this time of each other
SHAPE_FILE = "network.json"
WEIGHTS_FILE = "model.safetensors"


class Reader(Protocol):
    def read(self, photos: Sequence["Image"], questions: Sequence[str]) -> list[Reply]: ...

    def weights(self) -> dict[str, Any]: ...


class TrainedBackend(Backend):
    takes_prompt = False
    needs_id = True
    libraries = ("torch", "transformers")
    loader: ClassVar[str]  # where the function is that makes a Reader of a folder

    reader: Reader | None = None

    def obstacle(self) -> str | None:
        if not (Path(self.model.id) / SHAPE_FILE).is_file():
            return f"{self.model.id} is not a folder that `bench train` wrote: give one of those"
        return None if all(map(find_spec, self.libraries)) else install_hint("train")

    def capacity(self) -> int:
        return 2 * BATCH_SIZE

    async def open(self) -> None:
        self.waiting: list[tuple[Image, str, asyncio.Future[Reply]]] = []
        self.turn = asyncio.Lock()
        self.reader = await asyncio.to_thread(self._load)

    async def ask(self, request: Request) -> Reply:
        assert self.reader is not None, "open() comes first"
        outcome: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self.waiting.append((decode_photo(request.photo), request.prompt, outcome))
        await asyncio.sleep(GATHERING_SECONDS)
        # Whoever gets the turn reads for all who are waiting.
        async with self.turn:
            while not outcome.done():
                photos, questions, outcomes = zip(*self.waiting[:BATCH_SIZE], strict=True)
                try:
                    replies = await asyncio.to_thread(self.reader.read, photos, questions)
                except RuntimeError as error:
                    raise ModelFailed(f"{self.model.name} failed: {error}") from error
                del self.waiting[: len(replies)]
                for each, reply in zip(outcomes, replies, strict=True):
                    each.set_result(reply)
        return outcome.result()

    async def close(self) -> None:
        self.reader = None

    def _load(self) -> Reader:
        from safetensors import SafetensorError

        from dialmark_training.guard import require_same

        try:
            reader: Reader = pkgutil.resolve_name(self.loader)(Path(self.model.id))
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise ModelFailed(
                f"Can't load {self.model.id}: {error}. Restore the folder, or train again."
            ) from error
        if "fingerprint" in self.model.row:
            require_same(self.model.row["fingerprint"], reader.weights())
        return reader
