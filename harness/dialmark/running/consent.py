"""What needs a yes: a group's uploads, spending and large downloads, and any large bill."""

import math
from collections.abc import Callable, Sequence

from dialmark.running.budget import Budget
from dialmark.running.options import Options
from dialmark.running.plan import Job, Plan
from dialmark.running.readers import Reader

FREE_DOWNLOAD_BYTES = 2e9
FREE_DOLLARS = 1
UNASKED_CEILING = 2  # where a run stops that was expected to stay under FREE_DOLLARS

Confirm = Callable[[str], bool]


def large_downloads(readers: Sequence[Reader], options: Options) -> list[Reader]:
    """A group's models beyond the smallest that add up to the free amount."""
    grouped = [reader for reader in readers if not (reader.named or options.yes)]
    large, total = [], 0.0
    for reader in sorted(grouped, key=_download):
        total += _download(reader)
        if total > FREE_DOWNLOAD_BYTES:
            large.append(reader)
    return large


def download_question(readers: Sequence[Reader]) -> str:
    gigabytes = sum(reader.download_bytes or 0 for reader in readers) / 1e9
    return f"Also download {gigabytes:.0f} GB to run {_names(readers)}?"


def approve_spending(plan: Plan, options: Options, confirm: Confirm) -> Budget:
    """Drop the jobs that get no yes, and return the limit that the others run under."""
    approved = options.yes
    asking = [job for job in plan.jobs if job.pending and not approved]
    uploads = [job for job in asking if not job.reader.named and _leaves_home(job)]
    if uploads:
        if confirm(f"Send your photos to {_bill(uploads, options)}?"):
            approved = True
        else:
            plan.drop(uploads, "it would upload photos or cost money: add --yes, or name it")
    named = [job for job in asking if job.reader.named and job.estimate]
    if options.budget is None and sum(job.estimate for job in named) > FREE_DOLLARS:
        if confirm(f"Run {_bill(named, options)}?"):
            approved = True
        else:
            plan.drop(named, f"it may cost over ${FREE_DOLLARS}: add --yes or --budget USD")
    if options.budget is not None:
        paid = sum(job.paid for job in plan.jobs)
        return Budget(options.budget, paid, strict=True, advice="A larger --budget carries on.")
    if approved:
        return Budget()
    return Budget(UNASKED_CEILING, advice="That is above the estimate: add --yes or --budget USD.")


def price_of(job: Job) -> str:
    if job.prices.rates is None:
        return "price unknown"
    return f"about ${job.estimate:,.2f}" if job.estimate >= 0.01 else f"about ${job.estimate:.4f}"


def _leaves_home(job: Job) -> bool:
    return job.prices.billed or not job.reader.on_this_machine


def _bill(jobs: Sequence[Job], options: Options) -> str:
    models = ", ".join(f"{job.reader.model.name} ({price_of(job)})" for job in jobs)
    return models if options.budget is None else f"{models}, for at most ${options.budget:g}"


def _names(readers: Sequence[Reader]) -> str:
    return ", ".join(reader.model.name for reader in readers)


def _download(reader: Reader) -> float:
    return math.inf if reader.download_bytes is None else reader.download_bytes
