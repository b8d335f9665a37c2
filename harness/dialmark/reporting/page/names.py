"""What the page calls each result and table, and how it links to their samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from dialmark.reporting.page.privacy import public
from dialmark.scoring.boards import Board
from dialmark.scoring.entries import Entry
from dialmark.scoring.scores import Scores
from dialmark.store.results import NO_PROMPT

KINDS = {"continuous": "Gauges", "discrete": "Switches"}


@dataclass(frozen=True)
class Name:
    index: int  # into the scripts' list of results
    model: str
    prompt: str  # empty for a reader that takes none
    variant: str  # the prompt, and whatever else tells it from the model's other results

    @property
    def label(self) -> str:
        """Unique on its dataset."""
        return f"{self.model}/{self.variant}" if self.variant else self.model


class Names:
    def __init__(self, scores: Scores) -> None:
        self._boards = scores.boards
        self.datasets = [public(name) for name in dict.fromkeys(e.dataset for e in scores.entries)]
        self.of: dict[Entry, Name] = {}
        taken: Counter[tuple[str, ...]] = Counter()
        for index, entry in enumerate((*scores.entries, *scores.references)):
            model, prompt = (
                public(entry.model),
                "" if entry.prompt == NO_PROMPT else public(entry.prompt),
            )
            parts = [prompt, public(entry.variant)]
            # Two folders of weights can differ only in the part of their path that is cut.
            taken[key := (entry.dataset, model, *parts)] += 1
            parts.append(f"no. {taken[key]}" if taken[key] > 1 else "")
            self.of[entry] = Name(index, model, prompt, ", ".join(filter(None, parts)))

    def board_id(self, board: Board) -> str:
        return str(self._boards.index(board))

    def board_title(self, board: Board) -> str:
        kind = KINDS[board.kind]
        return f"{public(board.dataset.name)} · {kind}" if len(self.datasets) > 1 else kind

    def samples_link(self, board: Board, entry: Entry, **filters: str) -> str:
        view = {"board": self.board_id(board), "result": self.of[entry].label, **filters}
        return f"#samples?{urlencode(view)}"

    def rewritten(self, sentence: str) -> str:
        """A sentence of the scorer's, with the results in it named as on the page."""
        for entry in sorted(self.of, key=lambda entry: -len(entry.label)):
            if entry.label != entry.model:
                sentence = sentence.replace(entry.label, self.of[entry].label)
        return public(sentence)


def listed(items: Sequence[str], most: int = 3) -> str:
    """ "A", "A and B", "A, B, C and 4 others"."""
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
