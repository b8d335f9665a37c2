"""Find the devices of this machine without importing torch, which takes seconds."""

import os
import platform
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

GB = 1e9
GPU_QUERY = ["--query-gpu=index,uuid,memory.total,compute_cap", "--format=csv,noheader,nounits"]


@dataclass(frozen=True)
class Device:
    kind: str  # cpu, cuda or mps
    memory_gb: float  # of each one
    dtype: str  # the narrowest type that it computes in natively
    count: int = 1


@cache
def torch_build() -> str:
    """Return the tag after the plus in torch's version, such as `cpu`. PyPI's build has none."""
    try:
        return metadata.version("torch").partition("+")[2]
    except metadata.PackageNotFoundError:
        return ""


@cache
def devices() -> dict[str, Device]:
    """Return the devices that torch can use here by kind, the fastest first."""
    return {device.kind: device for device in (_cuda(), _mps(), _cpu()) if device}


def parse_gpus(listing: str, visible: str | None) -> Device | None:
    """Read nvidia-smi's answer to GPU_QUERY, keeping the GPUs that CUDA_VISIBLE_DEVICES names."""
    names = None if visible is None else [name.strip() for name in visible.split(",")]
    gpus = [
        (int(mebibytes) * 2**20 / GB, int(generation))
        for index, uuid, mebibytes, generation in re.findall(
            r"^(\d+), (\S+), (\d+), (\d+)\.", listing, re.MULTILINE
        )
        if names is None or any(name == index or _abbreviates(name, uuid) for name in names)
    ]
    if not gpus:
        return None
    memories, generations = zip(*gpus, strict=True)
    dtype = "bfloat16" if min(generations) >= 8 else "float16"
    return Device("cuda", min(memories), dtype, len(gpus))


def _abbreviates(name: str, uuid: str) -> bool:
    return name.startswith("GPU-") and uuid.startswith(name)


def _cuda() -> Device | None:
    program = shutil.which("nvidia-smi")
    if program is None or torch_build() == "cpu":
        return None
    listing = subprocess.run([program, *GPU_QUERY], capture_output=True, text=True, check=False)
    return parse_gpus(listing.stdout, os.environ.get("CUDA_VISIBLE_DEVICES"))


def _mps() -> Device | None:
    if (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return None
    # macOS lets the GPU hold about three quarters of the shared memory.
    return Device("mps", 0.75 * psutil.virtual_memory().total / GB, "bfloat16")


def _cpu() -> Device:
    cpuinfo = Path("/proc/cpuinfo")
    # Emulated bfloat16 is several times slower than float32.
    native = cpuinfo.exists() and "bf16" in cpuinfo.read_text()
    return Device("cpu", psutil.virtual_memory().total / GB, "bfloat16" if native else "float32")
