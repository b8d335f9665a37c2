"""`train`: what `bench train` does. Importing this loads no model library."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from dialmark.backend import BackendError
from dialmark.errors import InputError, install_hint
from dialmark_training.recipes import Recipe

if TYPE_CHECKING:
    import pandas as pd

    from dialmark.scoring.scores import Scores

LIBRARIES = ("torch", "transformers", "accelerate", "peft")


@dataclass(frozen=True)
class Trained:
    folder: Path  # a model for `dialmark.run`
    scores: "Scores"  # of the saved model on the validation photos

    def log(self) -> "pd.DataFrame":
        """Loss, learning rate, speed and memory, a line a second."""
        import pandas as pd

        from dialmark_training.folder import RunFolder

        return pd.read_csv(RunFolder(self.folder).log, parse_dates=["time"])

    def validations(self) -> "pd.DataFrame":
        """A line for each validation and kind of instrument: step, fingerprints and metrics."""
        import pandas as pd

        from dialmark_training.folder import RunFolder
        from dialmark_training.validation import read_validations

        return pd.DataFrame(
            {"step": each.step, "weights": each.weights, "predictions": each.predictions}
            | {"kind": kind, **metrics}
            for each in read_validations(RunFolder(self.folder).validations)
            for kind, metrics in each.metrics.items()
        )


def train(
    recipe: Recipe,
    dataset: Path | str,
    out: Path | str,
    *,
    split: str | None = None,
    limit: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> Trained:
    """Train a `Cnn`, `Lora` or `Mrlm` recipe into the folder `out`.

    An interrupt saves a checkpoint. The same call then resumes from it, and on a finished
    folder trains nothing and gives the same result again.
    """
    from dialmark_training.examples import load_examples
    from dialmark_training.folder import RunFolder, describe
    from dialmark_training.validation import read_validations, score_replies

    if not all(map(find_spec, LIBRARIES)):
        raise InputError(f"To train, {install_hint('train')}.")
    folder = RunFolder(Path(out).expanduser())
    folder.require_ours(describe(recipe))
    examples = load_examples(recipe, dataset, split, limit, columns)
    run = describe(recipe) | {"examples": examples.hash}
    with folder.claimed(run):
        if not folder.finished:
            from dialmark_training.session import run_session

            try:
                run_session(recipe, examples, folder, run)
            except BackendError as error:
                raise InputError(str(error)) from error
    if not (validations := read_validations(folder.validations)):
        raise InputError(f"{folder.path} is already trained. To train again, choose another --out.")
    last = validations[-1]
    return Trained(folder.path, score_replies(last.setup, examples, last.replies))
