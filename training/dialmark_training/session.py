"""One run from its first check to the finished model, the same for every trainer."""

import pkgutil
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import torch
import transformers
from huggingface_hub.utils import enable_progress_bars
from rich.console import Console

from dialmark.errors import InputError
from dialmark.store.files import Journal, digest
from dialmark.store.results import Setup
from dialmark_backends.open_models.failures import out_of_memory
from dialmark_training import guard, machine
from dialmark_training.batches import Encodings
from dialmark_training.examples import Examples
from dialmark_training.fitting import fit, require_room_for_step, saved_steps
from dialmark_training.folder import RunFolder
from dialmark_training.learner import Learner
from dialmark_training.recipes import Recipe
from dialmark_training.validation import Validation, main_metrics, score_replies


def run_session(
    recipe: Recipe, examples: Examples, folder: RunFolder, run: Mapping[str, Any]
) -> None:
    with _quiet_transformers(), _memory_explained():
        transformers.set_seed(recipe.seed)
        learner: Learner = pkgutil.resolve_name(recipe.learner)(recipe, examples.training)
        run = _checked(learner, recipe, examples, folder, run)
        # Nothing binds the folder to this run until the run is known to fit the machine.
        untrained = guard.weights_fingerprint(learner.weights())
        folder.begin(run | {"untrained": untrained})
        _announce(learner, examples, saved_steps(folder.checkpoints))

        def validate(step: int) -> None:
            _validate(learner, examples, folder, step)

        encodings = Encodings(learner, examples.training, folder.encodings)
        fit(learner, encodings, recipe, folder.checkpoints, folder.log, validate)
        guard.require_changed(untrained, guard.weights_fingerprint(learner.weights()))
        row = learner.export(folder.path)
        trained = guard.weights_fingerprint(learner.weights())
        learner.reload(folder.path)
        guard.require_same(trained, learner.weights())
        validate(recipe.steps)

    # A base model that was itself trained here brings its own photos.
    photos = sorted({*row.get("trained_on", ()), *(each.fingerprint for each in examples.training)})
    folder.finish(row | {"fingerprint": trained, "trained_on": photos})
    for used in (folder.encodings, *folder.checkpoints.glob("checkpoint-*")):
        shutil.rmtree(used, ignore_errors=True)


def _checked(
    learner: Learner, recipe: Recipe, examples: Examples, folder: RunFolder, run: Mapping[str, Any]
) -> dict[str, Any]:
    """The run with what only the loaded model can tell, if it fits the folder and the machine."""
    with torch.no_grad():
        first = learner.encode(examples.training[0])
    # Whole numbers only: the tokens of the prompt, which are the same on any device.
    tokens = {name: tensor for name, tensor in first.items() if tensor.dtype == torch.long}
    run = {
        **run,
        "pretrained": [part.revision for part in learner.parts],
        "first_example": guard.weights_fingerprint(tokens),
    }
    folder.require_ours(run)
    require_room_for_step(learner, first, recipe)
    drawn = min(len(examples.training), recipe.steps * recipe.batch_size * recipe.accumulate)
    to_encode = drawn - sum(1 for _ in folder.encodings.glob("*.safetensors"))
    machine.require_disk(to_encode * sum(tensor.nbytes for tensor in first.values()), folder.path)
    return run


def _announce(learner: Learner, examples: Examples, done: int) -> None:
    weights = sum(each.numel() for each in learner.trained.parameters() if each.requires_grad)
    _tell(
        f"Training {weights:,} weights on {len(examples.training):,} samples, on {machine.device()}"
        + (f", resuming after step {done}." if done else ".")
    )


def _validate(learner: Learner, examples: Examples, folder: RunFolder, step: int) -> None:
    # The random state is put back, so that validating changes nothing about training.
    with torch.random.fork_rng(), torch.no_grad():
        replies = learner.read(examples.validation)
    name = folder.path.resolve().name
    setup = Setup(name, learner.prompt, asks_type=learner.asks_type, trained=True)
    validation = Validation(
        step=step,
        weights=guard.weights_fingerprint(learner.weights()),
        predictions=digest([[call.text for call in calls] for calls in replies]),
        metrics=main_metrics(score_replies(setup, examples, replies)),
        setup=setup,
        replies=replies,
    )
    with closing(Journal(folder.validations)) as journal:
        journal.append(validation)
    _tell(str(validation))


def _tell(text: str) -> None:
    Console(stderr=True).print(text, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its loading reports list each head that a backbone is loaded without."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    enable_progress_bars()  # those of downloads, which went off with the others
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        transformers.logging.enable_progress_bar()


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise InputError(f"Training ran out of memory. {machine.SMALLER_BATCH}") from error
