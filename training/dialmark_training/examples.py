"""The photos to train on and to validate on, all checked before any model is loaded."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from io import BytesIO
from pathlib import Path

from PIL import Image

from dialmark.data.duplicates import fingerprint
from dialmark.data.labels import load_dataset
from dialmark.data.photos import Photo, each_photo, open_photo
from dialmark.data.samples import BadRow, Dataset, Sample
from dialmark.data.split import limited, split_by_group, with_samples
from dialmark.errors import InputError
from dialmark.store.files import digest
from dialmark_training.recipes import Recipe

FEWEST_SAMPLES = 10
TRAINING_SPLITS = ("train", "training")
VALIDATION_SPLITS = ("validation", "val", "valid", "dev")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    sample: Sample
    source: Path | bytes = field(repr=False)
    digest: str
    fingerprint: str = field(repr=False)

    def jpeg(self) -> bytes:
        """The very bytes that `bench run` sends to a model."""
        return open_photo(self.source, self.sample.box).jpeg()

    def image(self) -> Image.Image:
        return Image.open(BytesIO(self.jpeg())).convert("RGB")


@dataclass(frozen=True)
class Examples:
    name: str  # of the dataset
    training: tuple[Example, ...]
    validation: tuple[Example, ...]

    @property
    def hash(self) -> str:
        """Changes with a photo or a label, but not with where the files are."""
        return digest([*map(_identity, self.training)], [*map(_identity, self.validation)])


def load_examples(
    recipe: Recipe,
    path: Path | str,
    split: str | None = None,
    limit: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> Examples:
    dataset = load_dataset(path, split="all", columns=columns)
    offered, set_aside = _by_split(dataset, split)
    usable = with_samples(dataset, (sample for sample in offered if recipe.can_learn(sample)))
    if left_out := len(offered) - len(usable.samples):
        log.warning("Left out %d samples: %s.", left_out, recipe.learns_only)
    problems = list(dataset.bad_rows)
    training = _readable(limited(usable, limit, recipe.seed), problems)
    held = with_samples(dataset, filter(recipe.can_learn, set_aside))
    validation = _readable(limited(held, recipe.validation_limit, recipe.seed), problems)
    for problem in problems[:10]:
        log.warning("Skipped %s", problem)
    if len(problems) > 10:
        log.warning("Skipped %d more rows. `bench data check` lists them.", len(problems) - 10)
    if len(training) < FEWEST_SAMPLES:
        raise InputError(
            f"{dataset.name} has {len(training)} usable samples to train on, and training needs "
            f"at least {FEWEST_SAMPLES}. Label more photos, or render some: bench data synth."
        )
    if not validation:
        training, validation = _hold_out(training, recipe)
    return Examples(dataset.name, tuple(training), tuple(validation))


def _by_split(dataset: Dataset, split: str | None) -> tuple[list[Sample], list[Sample]]:
    """The samples offered for training and for validation. A test split is never either."""

    def within(names: Sequence[str]) -> list[Sample]:
        return [sample for sample in dataset.samples if (sample.split or "").lower() in names]

    if split and split.lower() == "all":
        return list(dataset.samples), []
    wanted = (split.lower(),) if split else TRAINING_SPLITS
    training = within(wanted) or ([] if split else within([""]))
    if dataset.samples and not training:
        splits = ", ".join(sorted({repr(s.split) for s in dataset.samples if s.split})) or "none"
        raise InputError(
            f"{dataset.name} has no split {wanted[0]!r}; it has {splits}. "
            "Name the one to train on with --split, or use --split all."
        )
    return training, within([name for name in VALIDATION_SPLITS if name not in wanted])


def _readable(dataset: Dataset, problems: list[BadRow]) -> list[Example]:
    def identify(photo: Photo) -> tuple[str, str]:
        return photo.digest, fingerprint(photo.prepare().thumbnail)

    examples = []
    for sample, found in each_photo(dataset, identify, "Reading photos"):
        if isinstance(found, BadRow):
            problems.append(found)
        else:
            examples.append(Example(sample, dataset.photos[sample.id], *found))
    return sorted(examples, key=lambda example: example.sample.id)


def _hold_out(examples: list[Example], recipe: Recipe) -> tuple[list[Example], list[Example]]:
    # Named by content, so that two copies of a photo stay on one side.
    samples = [replace(example.sample, image=example.digest) for example in examples]
    parts = split_by_group(samples, {"train": 0.9, "validation": 0.1}, recipe.seed)
    if not parts["train"] or not parts["validation"]:
        raise InputError(
            "All samples share one group or photo, so none can be held out. Add photos of "
            'another group, or mark some as "validation" in a split column.'
        )
    scored = limited(Dataset("", parts["validation"]), recipe.validation_limit, recipe.seed)
    by_id = {example.sample.id: example for example in examples}
    return [by_id[s.id] for s in parts["train"]], [by_id[s.id] for s in scored.samples]


def _identity(example: Example) -> tuple[object, ...]:
    return example.digest, astuple(replace(example.sample, image="", origin="", extra={}))
