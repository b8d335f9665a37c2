"""A run from start to end: choose, check, plan, get a yes, record, ask."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dialmark.data.samples import BadRow, Dataset
from dialmark.errors import InputError
from dialmark.running import consent
from dialmark.running.choosing import Skip, by_reason, choose
from dialmark.running.display import Display
from dialmark.running.functions import ReadingFunction
from dialmark.running.hosts.places import open_places
from dialmark.running.options import Options
from dialmark.running.plan import Plan
from dialmark.running.prompts import Prompt
from dialmark.running.readers import Reader
from dialmark.running.recording import record
from dialmark.running.shelf import Shelf
from dialmark.store.folder import OutputFolder
from dialmark.wording import counted

BAD_ROWS_SHOWN = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    plan: Plan
    shelf: Shelf
    result_ids: Sequence[str] = field(default_factory=list)


@contextmanager
def ask_models(
    models: Sequence[str | Path | ReadingFunction],
    prompts: Sequence[Prompt],
    dataset: Dataset,
    part: Dataset,
    folder: OutputFolder,
    options: Options,
    command: str = "",
    dry_run: bool = False,
) -> Iterator[Session]:
    """Ask about `part` of the dataset. The folder stays locked while the caller reads it."""
    display = Display(options.quiet)
    with ExitStack() as stack:
        places = stack.enter_context(open_places(options.ray))
        readers, skips = choose(models, options, places.examine)
        plan = Plan(skips=skips)
        # Where nothing can run and nothing is stored, fail before making a folder.
        if not folder.exists() and all(reader.obstacle for reader in readers):
            plan.skips += (Skip(r.model.name, r.obstacle or "", r.named) for r in readers)
            _require_jobs(plan)
        if not dry_run:
            stack.enter_context(folder.writing())
        shelf = stack.enter_context(closing(Shelf(part, options.max_side, folder, not dry_run)))
        shelf.check(options.quiet)
        dataset = shelf.usable(dataset)
        _report_bad_rows(dataset.bad_rows, len(shelf.checked))

        names = ", ".join(prompt.name for prompt in prompts)
        display.say(f"{counted(len(shelf.checked), 'photo')} from {dataset.name}, prompt {names}")

        def confirm(question: str) -> bool:
            return not dry_run and display.confirm(plan, question)

        def add(readers: Iterable[Reader]) -> None:
            plan.add(map(places.with_revision, readers), prompts, shelf, folder, options)

        large = consent.large_downloads(readers, options)
        add(reader for reader in readers if reader not in large)
        if large and confirm(consent.download_question(large)):
            add(large)
        else:
            reason = "large downloads, which need --yes or the model's name"
            plan.skips += (Skip(reader.model.name, reason) for reader in large)
        budget = None if dry_run else consent.approve_spending(plan, options, confirm)
        _require_jobs(plan)
        display.plan(plan)
        if budget is None:
            yield Session(plan, shelf)
            return

        origin = {"command": command, "hardware": places.hardware()}
        ids = record(plan, dataset, shelf, folder, options.repeats, origin)
        if any(job.pending for job in plan.jobs):
            from dialmark.running.scheduler import ask_all, wait_for

            place = places.for_jobs(plan.jobs)
            with display.progress(plan) as refresh:
                wait_for(ask_all(plan, shelf, folder, budget, place, options.concurrency), refresh)
            _report_faults(plan)
        yield Session(plan, shelf, ids)


def _require_jobs(plan: Plan) -> None:
    if not plan.jobs:
        skips = [skip for skip in plan.skips if skip.named] or plan.skips
        reasons = "".join(f"\n  {names}: {reason}" for names, reason in by_reason(skips))
        raise InputError(f"No model can run.{reasons or ' Name one with --models.'}")


def _report_bad_rows(bad_rows: Sequence[BadRow], usable: int) -> None:
    lines = [f"  {row}" for row in bad_rows[:BAD_ROWS_SHOWN]]
    if len(bad_rows) > BAD_ROWS_SHOWN:
        lines.append(f"  and {len(bad_rows) - BAD_ROWS_SHOWN:,} more: see `bench data check`")
    if not usable:
        raise InputError("\n".join(["No usable photo is left.", *lines]))
    if lines:
        log.warning("Left out %s:\n%s", counted(len(bad_rows), "bad row"), "\n".join(lines))


def _report_faults(plan: Plan) -> None:
    for job in plan.jobs:
        name, tally = job.reader.model.name, job.tally
        if tally.failure:
            log.warning("%s stopped: %s", name, tally.failure)
        elif tally.errors:
            message = "%s: %s got no reply, which the same command asks for again. %s"
            log.warning(message, name, counted(tally.errors, "reading"), tally.last_error)
