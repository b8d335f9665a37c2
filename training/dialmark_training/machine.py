"""Where training computes, and whether that has the room for it."""

import gc
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import psutil
import torch

from dialmark.errors import InputError
from dialmark_backends.open_models.hardware import GB, devices
from dialmark_training.parts import Part

SMALLER_BATCH = "Lower --batch-size and raise --accumulate to match, or use a larger machine."


def device() -> str:
    return next(iter(devices()))


def frozen_dtype() -> torch.dtype:
    """float16 is passed over: its gradients underflow unless the loss is scaled."""
    return torch.bfloat16 if devices()[device()].dtype == "bfloat16" else torch.float32


def autocast() -> AbstractContextManager[None]:
    return torch.autocast(device(), torch.bfloat16, enabled=frozen_dtype() == torch.bfloat16)


def attention() -> str | None:
    """On a CPU the plain attention's backward pass is faster than the fused one's."""
    return "eager" if device() == "cpu" else None


def free_memory() -> int:
    return torch.cuda.mem_get_info()[0] if device() == "cuda" else psutil.virtual_memory().available


def require_memory(needed: float, what: str, advice: str) -> None:
    if needed > (free := free_memory()):
        memory = "GPU memory" if device() == "cuda" else "memory"
        raise InputError(
            f"{what} needs about {needed / GB:.1f} GB of {memory}, "
            f"and {free / GB:.1f} GB is free. {advice}"
        )


def require_room(*parts: Part) -> None:
    """Refuse, before the download, parts whose files are larger than the free memory."""
    require_memory(
        sum(part.file_bytes() for part in set(parts)),
        "Loading " + " and ".join(part.id for part in parts),
        "Choose a smaller model or use a larger machine.",
    )


def require_disk(needed: float, folder: Path) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Training needs about {needed / GB:.1f} GB in {folder}, and {free / GB:.1f} GB is "
            "free. Make room, choose an --out on another disk, or train on fewer with --limit."
        )


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def used_memory() -> int:
    on_gpu = device() == "cuda"
    return torch.cuda.memory_reserved() if on_gpu else psutil.Process().memory_info().rss


def activation_bytes(forward: Callable[[], object]) -> int:
    """What a forward pass keeps for the backward pass, besides the weights."""
    kept: dict[int, torch.Tensor] = {}

    def note(tensor: torch.Tensor) -> None:
        if not isinstance(tensor if tensor._base is None else tensor._base, torch.nn.Parameter):
            kept[tensor.untyped_storage().data_ptr()] = tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda nothing: nothing):
        forward()
    return sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
