"""`bench data augment`: copy a dataset with its photos disturbed."""

from typing import Any

import click

from dialmark.cli.options import (
    dataset_argument,
    limit_option,
    seed_option,
    split_option,
    table_options,
)
from dialmark.cli.synth import conditions_option, out_option, severities_option, workers_option


@click.command()
@dataset_argument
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
@table_options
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
def augment(**options: Any) -> None:
    """Copy a dataset with its photos disturbed at graded severities."""
    from dialmark.api import synth as api

    folder = api.augment_data(**options)
    count = sum(1 for _ in (folder / "images").iterdir())
    click.echo(f"Wrote {count:,} photos and their labels to {folder}")
