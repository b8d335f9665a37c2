"""`bench ask`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dialmark.cli.model_options import asking_options, choosing_options
from dialmark.text import printable

if TYPE_CHECKING:
    from dialmark.api.ask import Reading


@click.command()
@click.argument("photos", nargs=-1, required=True, type=click.Path(path_type=Path))
@choosing_options
@click.option("--question", metavar="TEXT", help="Which instrument or scale to read.")
@click.option("--format", "form", type=click.Choice(["text", "csv"]), default="text")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="FILE.csv", help="Write CSV to a new file."
)
@click.option(
    "--pictures",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Save pictures of what the geometry reader found.",
)
@asking_options
def ask(form: str, out: Path | None, **arguments: Any) -> None:
    """Read photos that have no labels.

    PHOTOS are files or folders. Shows each prompt, raw reply and parsed answer, or writes CSV.
    """
    from dialmark.api import ask as api
    from dialmark.data.files import write_csv

    found = api.ask(out=out, **arguments)
    if out:
        click.echo(f"Wrote {out}", err=True)
    elif form == "csv":
        write_csv(sys.stdout, api.COLUMNS, (reading.cells() for reading in found.readings))
    else:
        shown: set[str] = set()
        for reading in found.readings:
            _print(reading, shown)
    sys.exit(0 if found.complete else 1)


def _print(reading: "Reading", shown: set[str]) -> None:
    title = " · ".join(n for n in (reading.image, reading.model, reading.prompt) if n.strip("-"))
    click.secho(f"\n{printable(title)}", bold=True)
    for call in reading.calls:
        if call.prompt:
            repeated = call.prompt in shown and len(call.prompt) > 200
            _field("prompt", "(as above)" if repeated else call.prompt, dim=True)
            shown.add(call.prompt)
        _field("reply", call.text.strip())
    answer = reading.answer
    if answer.status != "ok":
        _field("answer", f"{answer.status} {reading.error or ''}", fg="yellow")
    elif answer.value is None:
        _field("answer", answer.state or "", fg="green")
    else:
        _field("answer", f"{answer.value:.10g} {answer.unit or ''}", fg="green")


def _field(name: str, text: str, **style: Any) -> None:
    lines = map(printable, text.strip().splitlines())
    click.secho(f"  {name:<7} " + ("\n" + " " * 10).join(lines), **style)
