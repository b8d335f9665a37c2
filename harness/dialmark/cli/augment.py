"""bench data augment"""

from typing import Any

import click

from dialmark.cli.options import (
    column_option,
    dataset_option,
    limit_option,
    seed_option,
    split_option,
)
from dialmark.cli.synth import conditions_option, out_option, severities_option, workers_option


@click.command()
@click.argument("path", required=False, type=click.Path())
@dataset_option(help="The same as PATH: a label file, or the folder that holds one.")
@out_option
@conditions_option
@severities_option
@click.option(
    "--copies",
    type=int,
    metavar="N",
    help="Make N random disturbed copies of each photo, not one for each condition and severity.",
)
@split_option
@column_option
@limit_option
@seed_option
@click.option(
    "--max-side",
    type=int,
    default=1280,
    show_default=True,
    metavar="PIXELS",
    help="Shrink larger photos to this first.",
)
@workers_option
def augment(path: str | None, dataset: str | None, **options: Any) -> None:
    """Copy a dataset with its photos disturbed at graded severities."""
    from dialmark.api import synth as api

    source = path or dataset
    if source is None or (path and dataset):
        raise click.UsageError("Name one dataset, as PATH or with --dataset.")
    folder = api.augment(source, **options)
    count = sum(1 for _ in (folder / "images").iterdir())
    click.echo(f"Wrote {count:,} photos and their labels to {folder}")
