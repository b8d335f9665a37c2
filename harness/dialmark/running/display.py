"""The plan and the progress, on standard error. Names and errors are never read as markup."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.padding import Padding
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
)
from rich.prompt import Confirm
from rich.table import Column
from rich.text import Text

from dialmark.data.progress import can_redraw
from dialmark.running.choosing import Skip, by_reason
from dialmark.running.consent import price_of
from dialmark.running.plan import Job, Plan
from dialmark.running.tally import Tally
from dialmark.wording import counted

SECONDS_BETWEEN_LINES = 10  # where there is no terminal to redraw


class Display:
    def __init__(self, quiet: bool) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._shown: set[Job | Skip] = set()

    def say(self, text: str, style: str = "") -> None:
        self._console.print(text, style=style, soft_wrap=True)

    def confirm(self, plan: Plan, question: str) -> bool:
        """No, where there is nobody to ask."""
        if self._console.quiet or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        self.plan(plan)
        try:
            return Confirm.ask(Text(question), console=self._console, default=False)
        except EOFError:
            return False

    def plan(self, plan: Plan) -> None:
        """The parts of it that haven't been shown yet."""
        jobs = [job for job in plan.jobs if job not in self._shown]
        skips = [skip for skip in plan.skips if skip not in self._shown]
        self._shown.update(jobs, skips)
        self._list("Will run", [(job.reader.model.name, _describe(job)) for job in jobs])
        self._list("Skipped", by_reason(skips))

    @contextmanager
    def progress(self, plan: Plan) -> Iterator[Callable[[], None]]:
        """Yields a function that brings the display up to date."""
        jobs = [job for job in plan.jobs if job.pending]
        last_line = time.monotonic()
        with self._bars() as bars:
            for job in jobs:
                bars.add_task(job.reader.model.name, total=job.tally.total, note="")

            def refresh() -> None:
                nonlocal last_line
                for job, bar in zip(jobs, bars.tasks, strict=True):
                    bars.update(bar.id, completed=job.tally.done, note=_note(job.tally))
                if bars.disable and time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                    last_line = time.monotonic()
                    for job in (job for job in jobs if job.tally.under_way):
                        self.say(_line(job))

            yield refresh
            if bars.disable:
                for job in jobs:
                    self.say(_line(job))

    def _bars(self) -> Progress:
        name = Column(max_width=28, no_wrap=True)
        return Progress(
            TextColumn("{task.description}", markup=False, table_column=name),
            BarColumn(bar_width=14),
            MofNCompleteColumn(),
            TextColumn("{task.fields[note]}", markup=False, table_column=Column(no_wrap=False)),
            console=self._console,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not can_redraw(self._console),
        )

    def _list(self, title: str, rows: Sequence[tuple[str, str]]) -> None:
        if not rows:
            return
        self.say(title, "bold")
        for names, detail in rows:
            line = Text.assemble((names, "cyan"), f": {detail}")
            if self._console.is_terminal:
                self._console.print(Padding.indent(line, 2))
            else:
                self.say(f"  {line.plain}")


def _describe(job: Job) -> str:
    reader = job.reader
    if not job.pending:
        return f"all {job.stored:,} readings are stored"
    parts = [f"{counted(job.calls, 'call')} on {reader.backend_name}"]
    if job.stored:
        parts.append(f"{job.stored:,} readings stored")
    if reader.download_bytes != 0:
        size = f"{reader.download_bytes / 1e9:.1f} GB" if reader.download_bytes else "its weights"
        parts.append(f"downloads {size}")
    if not reader.on_this_machine:
        parts.append(f"sends photos to {reader.server}")
    if job.prices.billed:
        parts.append(price_of(job) + (" in batches" if job.prices.batch else ""))
    return ", ".join(parts)


def _note(tally: Tally) -> str:
    rate = tally.rate
    left = timedelta(seconds=round((tally.total - tally.done) / rate)) if rate else None
    parts = [
        "stopped" if tally.failure else tally.activity,
        f"{rate:.1f}/s" if rate else "",
        f"{left} left" if left and tally.under_way else "",
        f"${tally.spent:.4f}" if tally.spent else "",
        counted(tally.errors, "error") if tally.errors else "",
        f"{tally.retries} retries ({tally.last_fault[:40]})" if tally.retries else "",
    ]
    return ", ".join(filter(None, parts))


def _line(job: Job) -> str:
    parts = [f"{job.tally.done}/{job.tally.total}", _note(job.tally)]
    return f"{job.reader.model.name}: {', '.join(filter(None, parts))}"
