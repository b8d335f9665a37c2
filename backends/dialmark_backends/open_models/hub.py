"""Find a model's files, in a folder or at one commit of a Hugging Face repository.

A repository stays at the commit that its cache names, so stored replies stay valid and a cached
model needs no network. `hf download ID` moves the cache to the newest commit.
"""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from dialmark.backend import ModelFailed

# huggingface_hub reads this when it is first imported, so it is imported inside the functions.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

SUPPORT_FILES = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")
# Repositories often hold the same weights in several formats; only the first found is fetched.
WEIGHT_FILES = ("model*.safetensors", "*.safetensors", "pytorch_model*.bin")


def needed_files(listing: Collection[str]) -> list[str]:
    """Return the files of a repository that an engine loads, or none if it holds no weights."""
    top = [name for name in listing if "/" not in name]
    for pattern in WEIGHT_FILES:
        if weights := [name for name in top if fnmatch(name, pattern)]:
            return weights + [name for name in top if name.endswith(SUPPORT_FILES)]
    return []


def local_folder(model_id: str) -> Path | None:
    """Return the folder that holds the whole model, if there is one on this machine."""
    if Path(model_id).is_dir():
        return Path(model_id)
    commit = _cached_commit(model_id)
    if commit is None:
        return None
    folder = _cache_folder(model_id) / "snapshots" / commit
    needed = needed_files(_cached_listing(model_id, folder))
    return folder if needed and all((folder / name).exists() for name in needed) else None


def commit_of(model_id: str) -> str:
    """Return the commit that `fetch` loads. Looking it up pins it in the cache."""
    if commit := _cached_commit(model_id):
        return commit
    from huggingface_hub import HfApi

    with _hub_errors(model_id):
        return HfApi().resolve_revision(model_id).resolved


def remote_sizes(model_id: str) -> dict[str, int]:
    """Return the size in bytes of each needed file, as the hub lists it."""
    from huggingface_hub import HfApi, RepoFile

    commit = commit_of(model_id)
    with _hub_errors(model_id):
        entries = HfApi().list_repo_tree(model_id, revision=commit)
        sizes = {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}
    if not (needed := needed_files(sizes)):
        raise ModelFailed(f"{model_id} holds no safetensors or PyTorch weights. Check the id.")
    return {name: sizes[name] for name in needed}


def fetch(model_id: str) -> Path:
    """Return the model's folder, downloading the model first if it isn't here."""
    if folder := local_folder(model_id):
        return folder
    from huggingface_hub import snapshot_download

    commit, names = commit_of(model_id), list(remote_sizes(model_id))
    with _hub_errors(model_id):
        return Path(snapshot_download(model_id, revision=commit, allow_patterns=names))


def has_token() -> bool:
    from huggingface_hub import get_token

    return get_token() is not None


def _cache_folder(model_id: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "--".join(["models", *model_id.split("/")])).expanduser()


def _cached_commit(model_id: str) -> str | None:
    ref = _cache_folder(model_id) / "refs" / "main"
    return ref.read_text().strip() if ref.is_file() else None


def _cached_listing(model_id: str, folder: Path) -> set[str]:
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        return {file.path for file in get_cached_repo_tree(model_id, revision=folder.name)}
    except CachedRepoTreeNotFoundError:
        # Other programs fill the cache file by file and leave no listing.
        names = {path.name for path in folder.glob("*")} | {"config.json"}
        for index in folder.glob("model.safetensors.index.json"):
            names.update(json.loads(index.read_bytes())["weight_map"].values())
        return names


@contextmanager
def _hub_errors(model_id: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise ModelFailed(
            f"{model_id} is gated: accept its terms at https://huggingface.co/{model_id} "
            "and set HF_TOKEN."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelFailed(
            f"{model_id} is neither a folder nor a model on the Hugging Face hub. "
            "Check the id, and set HF_TOKEN if the model is private."
        ) from error
    except Exception as error:  # the client lets HTTP, socket and disk errors through as they are
        first_line = str(error.__cause__ or error).strip().partition("\n")[0]
        cause = first_line.rstrip(".").removesuffix(": None")
        raise ModelFailed(
            f"Can't download {model_id}: {cause or type(error).__name__}. Check the connection "
            "and the free disk space and run again, or give a folder of its weights as the id."
        ) from error
