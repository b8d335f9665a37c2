"""Options that mean the same in every command. Each is a decorator."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The callback of a repeatable KEY=VALUE option."""
    parsed = {}
    for pair in given:
        key, equals, value = pair.partition("=")
        if not (key.strip() and equals):
            raise click.BadParameter(f"{pair!r} is not of the form {param.metavar}.")
        parsed[key.strip()] = value
    return parsed


def dataset_option(
    *, required: bool = False, help: str = "A label file, or the folder that holds one."
) -> Callable[[Command], Command]:
    """Passes `dataset: Path | None`."""
    kind = click.Path(path_type=Path)
    return click.option("--dataset", type=kind, metavar="PATH", required=required, help=help)


split_option = click.option(
    "--split", metavar="NAME", help='Use only this split, such as "test"; or "all" of them.'
)
column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADER",
    callback=pairs,
    help="The column that holds a field, such as value=Ablesung. Repeatable.",
)
limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use a random N samples. A larger N keeps the same ones and adds more.",
)
seed_option = click.option(
    "--seed", type=int, default=0, show_default=True, help="Fixes every random choice."
)


def dataset_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Passes `dataset: Path`, given either as the argument PATH or with --dataset."""

    @click.argument("path", required=False, type=click.Path(path_type=Path))
    @dataset_option(help="The same as PATH: a label file, or the folder that holds one.")
    @wraps(command)
    def with_dataset(path: Path | None, dataset: Path | None, **options: Any) -> Any:
        if (path is None) == (dataset is None):
            raise click.UsageError("Name one dataset, as PATH or with --dataset.")
        return command(dataset=path or dataset, **options)

    return with_dataset
