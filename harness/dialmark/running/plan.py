"""What a run will ask of each deployment, given what the output folder already holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from dialmark.backend import BatchApi
from dialmark.models.deployment import Deployment
from dialmark.models.prices import Prices
from dialmark.models.resolve import Skip
from dialmark.prompting.templates import Prompt
from dialmark.running.job import Job, JobProgress
from dialmark.running.options import Options
from dialmark.running.photo_cache import PhotoCache
from dialmark.store.folder import OutputFolder
from dialmark.store.replies import Chain
from dialmark.store.results import NO_PROMPT, Setup


@dataclass
class Plan:
    prompts: Sequence[Prompt]
    photos: PhotoCache
    folder: OutputFolder
    options: Options
    jobs: list[Job] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    result_ids: list[str] = field(default_factory=list)  # once the plan is recorded

    def add(self, deployments: Iterable[Deployment]) -> None:
        """Plan a job for each deployment, or skip it with the reason."""
        for deployment in deployments:
            job = self._job(deployment)
            if reason := self._reason_to_skip(job):
                self.skips.append(Skip(deployment.name, reason, deployment.named))
            else:
                self.jobs.append(job)

    def drop(self, jobs: Sequence[Job], reason: str) -> None:
        self.jobs = [job for job in self.jobs if job not in jobs]
        self.skips += (Skip(job.deployment.name, reason, job.deployment.named) for job in jobs)

    def _job(self, deployment: Deployment) -> Job:
        batch = self.options.batch and isinstance(deployment.build(), BatchApi)
        progress = JobProgress(deployment.name, 0, note="waiting")
        prices = Prices(deployment, batch)
        job = Job(deployment, prices, self.photos, self.folder, progress, self.options.draw)
        for prompt in self.prompts if deployment.backend.takes_prompt else [None]:
            setup = self._setup(deployment, prompt)
            job.results.append((setup, self._chains(setup, prompt)))
        self._count_calls(job)
        progress.total = len(job.pending)
        return job

    def _setup(self, deployment: Deployment, prompt: Prompt | None) -> Setup:
        folder = deployment.weights_folder
        return Setup(
            model=deployment.name,
            prompt=prompt.name if prompt else NO_PROMPT,
            backend=deployment.backend_name,
            model_id=folder.name if folder else deployment.model.id,
            revision=deployment.revision,
            server=deployment.server,
            settings=deployment.sent_settings,
            prompt_hash=prompt.hash if prompt else "",
            hints=self.options.hints if prompt else (),
            constrain=self.options.constrain and prompt is not None,
            max_side=self.options.max_side,
            asks_type=prompt.asks_type if prompt else None,
            reads_switches=deployment.backend.reads_switches,
            hosted=deployment.billed,
            trained=deployment.model.spec.trained_on is not None,
        )

    def _chains(self, setup: Setup, prompt: Prompt | None) -> dict[str, Chain]:
        chains = {}
        for photo in self.photos.readable:
            sample = photo.sample
            if setup.reads_switches or sample.state is None:
                texts = prompt.render(sample, setup.hints) if prompt else (sample.question or "",)
                chains[sample.id] = Chain(photo.digest, texts, constrain=setup.constrain)
        return chains

    def _count_calls(self, job: Job) -> None:
        """Sort the job's chains into stored and pending ones, and add up what they cost."""
        paid: dict[str, float] = {}
        chains = dict.fromkeys(
            replace(chain, repeat=repeat) if repeat else chain
            for photo in self.photos.readable
            for _, by_sample in job.results
            if (chain := by_sample.get(photo.sample.id))
            for repeat in range(self.options.repeats)
        )
        for chain in chains:
            replies, missing = job.replies.follow(chain)
            if missing is None:
                job.stored += 1
            else:
                job.pending.append(chain)
                job.calls += len(chain.prompts) - len(replies)
            if not job.deployment.billed:
                continue
            pixels = self.photos.pixels(chain.photo)
            for reply in replies:  # one that came without its token counts may have cost the most
                paid[reply.key] = (
                    job.prices.max_cost(chain.prompts, pixels) if reply.cost is None else reply.cost
                )
            for number in range(len(replies), len(chain.prompts)) if missing else ():
                job.estimate += job.prices.likely_cost(chain.prompts[: number + 1], pixels)
        job.paid = sum(paid.values())

    def _reason_to_skip(self, job: Job) -> str | None:
        if not job.pending:
            return None if job.stored else "it reads no switches, and this dataset has nothing else"
        if job.deployment.obstacle:
            return job.deployment.obstacle
        if self.options.budget is not None and job.deployment.billed and job.prices.rates is None:
            return (
                "its price is unknown, so --budget can't hold. Give it a catalog row with "
                "price = { input = 2.5, output = 10 } (dollars per million tokens)"
            )
        return None
