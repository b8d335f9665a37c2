"""`bench models`."""

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dialmark.cli.model_options import catalog_option

if TYPE_CHECKING:
    from dialmark.api.models import Listing

WIDTH = 80


@click.command()
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
@catalog_option
def models(form: str, catalog: Path | None) -> None:
    """List the backends and models, and what can run here.

    JSON adds each model's backend, groups, settings and notes.
    """
    from dialmark.api.models import models as list_models

    found = list_models(catalog)
    if form == "json":
        click.echo(json.dumps(found.to_dict(), indent=2, default=str))
        return
    backends = (f"{name} (broken)" if error else name for name, error in found.backends.items())
    click.echo(click.wrap_text(f"Backends, for BACKEND:ID: {', '.join(backends)}", WIDTH))
    ready = [model for model in found.listings if model.runs_here]
    waiting = defaultdict(list)
    for model in found.listings:
        if model.reason:
            waiting[model.reason].append(model)
    width = max((len(model.name) for model in found.listings), default=0)
    for title, models in (("Runs here", ready), *sorted(waiting.items(), key=_largest_first)):
        if models:
            heading = title if models is ready else f"Not here: {title}"
            click.secho(f"\n{click.wrap_text(heading, WIDTH)}", bold=True)
        for model in models:
            name = click.style(f"{model.name:<{width}}", fg="cyan")
            details = click.style(_details(model), dim=True)
            click.echo(f"{'*' if model.tested else ' '} {name} {model.id} {details}")
    click.echo("\n* has been run for real. The others follow their engine's or SDK's source.")


def _largest_first(group: tuple[str, list["Listing"]]) -> int:
    return -len(group[1])


def _details(model: "Listing") -> str:
    if not model.runs_here:
        return ""
    if model.retires:
        return f"until {model.retires}"
    return f"{model.download_gb:g} GB" if model.download_gb else ""
