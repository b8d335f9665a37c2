"""The leaderboard page, from output folders or scores."""

from pathlib import Path

from dialmark.errors import InputError
from dialmark.reporting.page import write_page
from dialmark.scoring import Scores, score_results
from dialmark.store.folder import PAGE
from dialmark.store.loading import load_results


def report(
    *sources: str | Path | Scores, out: str | Path | None = None, photos: bool = True
) -> Path:
    """Score the results in some output folders, write them as one page and return its path.

    In place of the folders it takes what `score` returned, for predictions or other rules.
    `out` is an HTML file or an existing folder. It defaults to the output folder, or to the
    current one when there is not just one. `photos=False` leaves the photos out.
    """
    folders = [Path(source).expanduser() for source in sources if not isinstance(source, Scores)]
    scored = [source for source in sources if isinstance(source, Scores)]
    if not sources or (scored and len(sources) > 1):
        raise InputError("Give output folders of `bench run`, or one set of scores.")
    path = Path(out or (folders[0] if len(folders) == 1 else ".")).expanduser()
    if out is None or path.is_dir():
        path /= PAGE
    elif path.suffix.lower() not in (".html", ".htm"):
        # A slip such as `--out labels.csv` must not cost the user that file.
        raise InputError(f"The page is an HTML file, so end --out in .html instead of {path.name}.")
    scores = scored[0] if scored else score_results(load_results(*folders))
    write_page(scores, path, photos=photos)
    return path
