"""`bench models`."""

import json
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

    JSON adds each model's groups, settings and notes.
    """
    from dialmark.api.models import models as list_models

    found = list_models(catalog)
    if form == "json":
        click.echo(json.dumps(found.to_dict(), indent=2, default=str))
        return
    backends = (f"{name} (broken)" if error else name for name, error in found.backends.items())
    click.echo(f"Backends: {', '.join(backends)}")
    width = max((len(model.name) for model in found.listings), default=0)
    for title, runs_here in (("Runs here", True), ("Can't run here", False)):
        click.secho(f"\n{title}", bold=True)
        for model in (m for m in found.listings if m.runs_here == runs_here):
            name = click.style(f"{model.name:<{width}}", fg="cyan")
            line = f"{'*' if model.tested else ' '} {name} {model.id}"
            status, indent = _status(model), " " * (width + 3)
            if len(indent + model.id + status) + 2 <= WIDTH:
                click.echo(f"{line}  {click.style(status, dim=True)}")
            else:
                click.echo(line)
                click.secho(click.wrap_text(status, WIDTH, indent, indent), dim=True)
    click.echo("\n* has been run for real. The others follow their engine's or SDK's source.")


def _status(model: "Listing") -> str:
    if model.reason:
        return model.reason
    parts = [
        f"on {model.backend}",
        f"{model.download_gb:g} GB" if model.download_gb else "",
        f"retires {model.retires}" if model.retires else "",
        f"tested on {' and '.join(model.tested)}"
        if len(model.backends) > 1 and model.tested
        else "",
    ]
    return ", ".join(filter(None, parts))
