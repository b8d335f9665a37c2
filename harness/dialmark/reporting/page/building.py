"""Puts the parts of the page together."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from dialmark.reporting.descriptions import describe
from dialmark.reporting.page import embedding, figures, samples
from dialmark.reporting.page.attachments import attachments
from dialmark.reporting.page.filters import filters
from dialmark.reporting.page.names import Names
from dialmark.reporting.page.provenance import provenance
from dialmark.reporting.page.tables import table
from dialmark.reporting.page.verdicts import verdict
from dialmark.scoring.scores import Scores
from dialmark.store.files import write_atomically
from dialmark.text import plural

MOST_BYTES = 24_000_000


def write_page(scores: Scores, path: str | Path, photos: bool = True) -> None:
    """Write the leaderboard page. `photos=False` leaves the thumbnails out."""
    names = Names(scores)
    shown = samples.choose(scores.boards)
    data = {
        **figures.vocabulary(),
        "results": figures.results(names),
        "boards": [
            {**figures.board_data(board, names), **samples.board_data(board, shown, names)}
            for board in scores.boards
        ],
    }
    parts = [
        _html(scores, names).encode(errors="replace"),
        embedding.block("data", embedding.pack(data)),
        embedding.block("plotly", embedding.chart_library()),
    ]
    parts += attachments(shown, MOST_BYTES - sum(map(len, parts)), photos)
    write_atomically(Path(path), b"".join([*parts, b"</body>\n</html>\n"]))


def _html(scores: Scores, names: Names) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    metrics = describe(scores.rules)
    return templates.get_template("page.html").render(
        title=_title(scores),
        subtitle=_subtitle(scores, names),
        verdicts=[verdict(board, names, metrics[board.ranked_by]) for board in scores.boards],
        filters=filters(scores, names),
        several=len(scores.entries) > 1,
        tables=[table(scores, board, names) for board in scores.boards],
        provenance=provenance(scores, names),
        styles=embedding.styles(),
        modules=embedding.modules(),
    )


def _title(scores: Scores) -> str:
    kinds = {board.kind for board in scores.boards}
    alone = "gauges" if "continuous" in kinds else "switches"
    return f"Which model reads these {alone if len(kinds) == 1 else 'instruments'} best?"


def _subtitle(scores: Scores, names: Names) -> str:
    models = len({entry.model for entry in scores.entries})
    where = names.datasets[0] if len(names.datasets) == 1 else f"{len(names.datasets)} datasets"
    latest = max((str(e.result.provenance.get("date", "")) for e in scores.entries), default="")
    what = f"{plural(len(scores.entries), 'result')} from {plural(models, 'model')} on {where}"
    return f"{what} · {latest[:10]}" if latest else what
