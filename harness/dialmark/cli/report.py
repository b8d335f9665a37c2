"""`bench report`: the leaderboard page."""

from pathlib import Path

import click


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=Path)
@click.option(
    "--out",
    type=Path,
    metavar="FILE.html",
    help="Where to write the page. [default: leaderboard.html in DIR, or here for several]",
)
@click.option("--no-photos", is_flag=True, help="Leave the thumbnails out.")
def report(folders: tuple[Path, ...], out: Path | None, no_photos: bool) -> None:
    """Write the results in one or more output folders as one self-contained HTML page.

    Needs no model, key or photo. Prints the path of the page.
    """
    from dialmark.api.report import report as write_report

    click.echo(write_report(*folders, out=out, photos=not no_photos))
