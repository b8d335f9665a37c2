"""What a run will ask of each model, given what the output folder already holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from dialmark.backend import BatchApi
from dialmark.running.choosing import Skip
from dialmark.running.options import Options
from dialmark.running.prices import Prices
from dialmark.running.prompts import Prompt
from dialmark.running.readers import Reader
from dialmark.running.shelf import Checked, Shelf
from dialmark.running.tally import Tally
from dialmark.store.folder import OutputFolder
from dialmark.store.records import NO_PROMPT, Setup
from dialmark.store.replies import Chain, ReplyLog


@dataclass(frozen=True)
class Task:
    """One result to be."""

    setup: Setup
    chains: dict[str, Chain]  # of the first repeat, by sample id


@dataclass(eq=False)
class Job:
    """All that one reader is asked."""

    reader: Reader
    prices: Prices
    replies: ReplyLog
    tasks: list[Task]
    pending: list[Chain] = field(default_factory=list)  # a photo's chains are next to each other
    stored: int = 0  # readings that need no call
    calls: int = 0
    estimate: float = 0  # dollars for those calls; at a dear model's rates if the price is unknown
    paid: float = 0  # dollars, for the stored calls that it uses
    tally: Tally = field(default_factory=lambda: Tally(0))


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)

    def add(
        self,
        readers: Iterable[Reader],
        prompts: Sequence[Prompt],
        shelf: Shelf,
        folder: OutputFolder,
        options: Options,
    ) -> None:
        for reader in readers:
            batch = options.batch and isinstance(reader.build(), BatchApi)
            tasks = list(_tasks(reader, prompts, shelf.checked, options))
            job = Job(reader, Prices(reader, batch), folder.replies(reader.key), tasks)
            _count(job, shelf, options.repeats)
            if reason := _obstacle(job, options):
                self.skips.append(Skip(reader.model.name, reason, reader.named))
            else:
                self.jobs.append(job)

    def drop(self, jobs: Sequence[Job], reason: str) -> None:
        self.jobs = [job for job in self.jobs if job not in jobs]
        self.skips += (Skip(job.reader.model.name, reason, job.reader.named) for job in jobs)


def _tasks(
    reader: Reader, prompts: Sequence[Prompt], photos: Sequence[Checked], options: Options
) -> Iterator[Task]:
    backend = reader.backend
    photos = [p for p in photos if backend.reads_switches or p.sample.state is None]
    for prompt in prompts if backend.takes_prompt else [None]:
        setup = Setup(
            model=reader.model.name,
            prompt=prompt.name if prompt else NO_PROMPT,
            backend=reader.backend_name,
            model_id=reader.public_id,
            revision=reader.revision,
            server=reader.server,
            settings=reader.sent_settings,
            prompt_hash=prompt.hash if prompt else "",
            hints=options.hints if prompt else (),
            constrain=options.constrain and prompt is not None,
            max_side=options.max_side,
            asks_type=prompt.asks_type if prompt else None,
            reads_switches=backend.reads_switches,
            hosted=backend.provider is not None,
            trained="trained_on" in reader.model.row,
        )
        chains = {}
        for photo in photos:
            sample = photo.sample
            turns = prompt.render(sample, options.hints) if prompt else (sample.question or "",)
            chains[sample.id] = Chain(photo.digest, turns, constrain=setup.constrain)
        yield Task(setup, chains)


def _count(job: Job, shelf: Shelf, repeats: int) -> None:
    paid: dict[str, float] = {}
    chains = dict.fromkeys(
        replace(chain, repeat=repeat) if repeat else chain
        for photo in shelf.checked
        for task in job.tasks
        if (chain := task.chains.get(photo.sample.id))
        for repeat in range(repeats)
    )
    for chain in chains:
        replies, missing = job.replies.follow(chain)
        if missing is None:
            job.stored += 1
        else:
            job.pending.append(chain)
            job.calls += len(chain.prompts) - len(replies)
        if not job.prices.billed:
            continue
        size = shelf.by_digest[chain.photo].pixels
        for reply in replies:  # one that came without its token counts may have cost the most
            paid[reply.key] = (
                job.prices.at_most(chain.prompts, size) if reply.cost is None else reply.cost
            )
        for number in range(len(replies), len(chain.prompts)) if missing else ():
            job.estimate += job.prices.likely(chain.prompts[: number + 1], size)
    job.paid = sum(paid.values())
    job.tally.total = len(job.pending)


def _obstacle(job: Job, options: Options) -> str | None:
    if not job.pending:
        return None if job.stored else "it reads no switches, and this dataset has nothing else"
    if job.reader.obstacle:
        return job.reader.obstacle
    if options.budget is not None and job.prices.billed and job.prices.rates is None:
        return (
            "its price is unknown, so --budget can't hold. Give it a catalog row with "
            "price = { input = 2.5, output = 10 } (dollars per million tokens)"
        )
    return None
