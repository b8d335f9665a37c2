"""The leaderboard page, from output folders."""

from pathlib import Path

from dialmark.errors import InputError
from dialmark.reporting.page import write_page
from dialmark.scoring import score_results
from dialmark.store.folder import PAGE
from dialmark.store.loading import load_results


def report(*folders: str | Path, out: str | Path | None = None, photos: bool = True) -> Path:
    """Score the results in some output folders, write them as one page and return its path.

    `out` is an HTML file or an existing folder. It defaults to the output folder, or to the
    current one when several are merged. `photos=False` leaves the thumbnails out.
    """
    if not folders:
        raise InputError("Name at least one output folder of `bench run`.")
    sources = [Path(folder).expanduser() for folder in folders]
    path = Path(out or (sources[0] if len(sources) == 1 else ".")).expanduser()
    if out is None or path.is_dir():
        path /= PAGE
    elif path.suffix.lower() not in (".html", ".htm"):
        # A slip such as `--out labels.csv` must not cost the user that file.
        raise InputError(f"The page is an HTML file, so end --out in .html instead of {path.name}.")
    write_page(score_results(load_results(*sources)), path, photos=photos)
    return path
