"""Decide which columns of a predictions table hold the photo, the reply and its unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dialmark.data.labels.cells import is_blank
from dialmark.data.labels.columns import FIELDS, REPLY_NAME, field_of, usual_unit_in
from dialmark.data.labels.tables import RawTable
from dialmark.errors import InputError
from dialmark.text import and_list, name_list

# Names that a copy of the label has as often as a reply does.
_LABEL_LIKE = ("answer", "value", "reading", "result", "state")
STOP_COLUMNS = ("stop", "stop_reason", "finish_reason")
_CLEARLY_REPLIES = {"response", "prediction", "pred", "output", "completion"}
_OWN = {"image", "id", "reply", "repeat", "error", *STOP_COLUMNS}
_UNIT = re.compile(r"(?:pred|predicted|prediction|reply|response|answer|model|output)_?units?")
_NEVER_A_REPLY = re.compile(
    r"model|prompt|repeat|error|status|design|evaluator|index|unnamed:_\d+|custom_id|dataset"
    r"|(?:true|correct|gt|gold|expected|reference|target)(?:_.*)?"
    r"|(?:.*_)?(?:confidence|time|timestamp|date|seconds|ms|s|latency|tokens|cost|id|name|path)"
)


@dataclass(frozen=True)
class PredictionColumns:
    """The columns that are used. Each is "" where the table has none."""

    id: str
    image: str
    replies: tuple[str, ...]  # several only if no row fills two, as with a value and a state
    unit: str
    may_be_the_label: bool  # whether the reply's column was guessed, and its name leaves a doubt

    def summary(self, names: Sequence[str]) -> str | None:
        """Say which columns are used, unless the table has only those of our own layout."""
        if _OWN.issuperset(names):
            return None
        uses = {
            "the reply": self.replies,
            "its unit": (self.unit,),
            "the sample": (self.id, self.image),
        }
        named = {what: [repr(name) for name in used if name] for what, used in uses.items()}
        return ", ".join(f"{what} from {and_list(used)}" for what, used in named.items() if used)


def prediction_columns(table: RawTable, chosen: Mapping[str, str]) -> PredictionColumns:
    """Choose the columns, taking those of the user's `--column` that this table has."""
    if not table.rows:
        raise InputError(
            f"{table.name} has no rows. It needs the columns `image` (or `id`) and `reply`."
        )
    names = table.columns()
    chosen = {field: name for field, name in chosen.items() if name in names}

    def column(field: str, *first: str) -> str:
        ranked = [name for name in (*first, *FIELDS[field]) if name in names]
        spelled = (name for name in names if field_of(name) == field)
        return chosen.get(field) or next(iter(ranked), None) or next(spelled, "")

    # A provider's batch file has an `id` of its own beside the user's.
    id, image = column("id", "custom_id"), column("image")
    if not (id or image):
        raise InputError(
            f"{table.name} has no `image` or `id` column. Its columns are: "
            f"{name_list(names, 20)}. Add --column image=NAME."
        )
    unit = next(filter(_UNIT.fullmatch, names), None) or column("unit")
    free = [name for name in names if name not in (id, image, unit)]
    replies = [chosen["reply"]] if "reply" in chosen else _reply_columns(table, free)
    others = [name for name in free if name not in replies]
    doubtful = "reply" not in chosen and _may_be_the_label(_without_unit(replies[0]), others)
    return PredictionColumns(id, image, tuple(replies), unit, doubtful)


def _may_be_the_label(name: str, others: Sequence[str]) -> bool:
    if name == "reply" or name in _CLEARLY_REPLIES:
        return False
    has_a_rival = any(other == "model" or _is_unknown(other) for other in others)
    return has_a_rival or (name in _LABEL_LIKE and name != "answer")  # MeasureBench's reply


def _without_unit(name: str) -> str:
    return name.partition(" (")[0]


def unit_in_header(name: str) -> str:
    """Return the unit of a column such as "prediction (kPa)", or ""."""
    unit = name.partition(" (")[2].removesuffix(")")
    is_unit = re.fullmatch(r"\D{1,12}[23]?(?:/\D{1,6})?|[x×].*", unit)
    return unit if is_unit else usual_unit_in(name) or ""


def _reply_columns(table: RawTable, names: Sequence[str]) -> list[str]:
    if "reply" in names:
        return ["reply"]
    candidates = [name for name in names if REPLY_NAME.fullmatch(name)]
    if _CLEARLY_REPLIES.intersection(candidates):  # beside these, `answer` is the label
        candidates = [name for name in candidates if name != "answer"]
    candidates = candidates or [name for name in names if _without_unit(name) in _LABEL_LIKE]
    if not candidates:
        raise InputError(
            f"{table.name} has no `reply` column. Its columns are: "
            f"{name_list(table.columns(), 20)}. Add --column reply=NAME."
        )
    rivals = candidates
    if all(_without_unit(name) in _LABEL_LIKE for name in candidates):
        rivals = [name for name in names if name in candidates or _is_unknown(name)]
    filled = (sum(not is_blank(row.get(name)) for name in rivals) for row in table.rows)
    if len(rivals) > 1 and max(filled) > 1:
        choices = " or in ".join(map(repr, rivals[:6]))
        raise InputError(
            f"{table.name}: the reply could be in {choices}. Say which with --column reply=NAME."
        )
    return candidates


def _is_unknown(name: str) -> bool:
    return not (field_of(name) or name in STOP_COLUMNS or _NEVER_A_REPLY.fullmatch(name))
