"""The real dispatcher, throttle and retries against simulated servers, on a simulated clock."""

import asyncio
import math
import random
from functools import partial
from types import SimpleNamespace

import pytest

from dialmark.backend import Backend, Model, ModelFailed, Reply, TryAgain
from dialmark.models.deployment import Deployment
from dialmark.models.prices import Prices
from dialmark.running.budget import Budget
from dialmark.running.dispatch import Dispatcher
from dialmark.running.interrupts import InFlight
from dialmark.running.job import Job, JobProgress
from dialmark.running.throttle import MOST, START, Throttle
from dialmark.store.folder import OutputFolder
from dialmark.store.replies import Chain
from support.gauges import write_dataset
from support.server import error


class SimulatedLoop(asyncio.SelectorEventLoop):
    now = 0.0

    def __init__(self):
        super().__init__()
        self._selector.select = self._skip

    def _skip(self, seconds):
        self.now += max(seconds, 1e-7)
        return []

    def time(self):
        return self.now


class SimulatedServer(Backend):
    """`admits(now, in_flight)` is its rule, and `latency(in_flight)` a reply's usual seconds."""

    def __init__(self, model, settings=None, admits=None, latency=None):
        super().__init__(model, settings)
        self.admits, self.latency, self.in_flight = admits, latency, 0

    async def ask(self, request):
        await asyncio.sleep(0.001)
        if not self.admits(now := asyncio.get_running_loop().time(), self.in_flight):
            after = getattr(self.admits, "retry_after", lambda now: 1)(now)
            raise TryAgain("429", after, overloaded=True)
        self.in_flight += 1
        await asyncio.sleep(self.latency(self.in_flight) * random.uniform(0.7, 1.3))
        self.in_flight -= 1
        return Reply("1 bar")


@pytest.fixture
def simulate(tmp_path):
    """Runs a job against a simulated server, and says how it went."""

    async def no_photo(digest):
        return b""

    async def run(admits, latency, calls):
        deployment = Deployment("simulated", SimulatedServer, Model("m", "m"))
        server = SimulatedServer(deployment.model, {}, admits, latency)
        progress, throttle, folder = JobProgress("m", calls), Throttle(), OutputFolder(tmp_path)
        job = Job(deployment, Prices(deployment), SimpleNamespace(jpeg=no_photo), folder, progress)
        job.pending, job.calls = [Chain(str(number), ("?",)) for number in range(calls)], calls
        with folder.writing():
            try:
                await Dispatcher(job, server, Budget(), InFlight(), throttle).run()
            except ModelFailed as error:
                job.store_failure(error)
        seconds = asyncio.get_running_loop().time()
        return SimpleNamespace(
            seconds=seconds,
            rate=len(job.replies.replies) / seconds,
            rejected=progress.retries / (progress.retries + calls),
            concurrency=throttle.concurrency,
            failure=progress.failure,
        )

    def simulate(admits, latency, calls=2000):
        random.seed(0)
        with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
            return runner.run(run(admits, latency, calls))

    return simulate


def bucket(rate, burst):
    tokens, filled = burst, 0

    def admits(now, in_flight):
        nonlocal tokens, filled
        tokens, filled = min(burst, tokens + (now - filled) * rate), now
        admitted = tokens >= 1
        tokens -= admitted
        return admitted

    return admits


def window(calls, seconds):
    used = {}

    def admits(now, in_flight):
        used[now // seconds] = used.get(now // seconds, 0) + 1
        return used[now // seconds] <= calls

    admits.retry_after = lambda now: math.ceil(seconds - now % seconds)
    return admits


@pytest.mark.parametrize(
    ("rule", "latency", "rate"),
    [
        (partial(bucket, 50, 50), 0.002, 50),
        (partial(bucket, 50, 5), 1, 50),
        (partial(bucket, 10, 2), 0.05, 10),
        (partial(bucket, 8, 500), 3, 2000 / (1500 / 8)),
        (partial(bucket, 0.3, 3), 2, 0.3),
        (partial(window, 40, 1), 0.1, 40),
        (partial(window, 500, 60), 2, 2000 / 185),
        (lambda: lambda now, in_flight: in_flight < 8, 0.2, 40),
        (lambda: lambda now, in_flight: in_flight < 1, 5, 0.2),
    ],
)
def test_stays_near_a_servers_limit_without_hammering_it(simulate, rule, latency, rate):
    done = simulate(rule(), lambda busy: latency)
    assert done.rate > 0.8 * rate and done.rejected < 0.25


def test_a_server_that_rate_limits_everything_is_given_up_on(simulate):
    done = simulate(lambda now, in_flight: False, lambda busy: 1)
    assert "every call fails" in done.failure and done.seconds < 100


def test_rises_quickly(simulate):
    done = simulate(lambda *_: True, lambda busy: 1, calls=1000)
    assert done.concurrency == MOST and done.seconds < 8


def test_backs_off_from_a_server_that_queues(simulate):
    assert simulate(lambda *_: True, lambda busy: max(1, busy / 4)).concurrency <= 2 * START


@pytest.mark.parametrize("share", [0.1, 0.3, 0.4])
def test_random_429s_are_not_taken_for_a_limit(simulate, share):
    assert simulate(lambda *_: random.random() > share, lambda busy: 1, calls=5000).rate > START


def test_a_fixed_concurrency_holds_for_all_models_of_a_server(server, run):
    server.delay = lambda seen: 0.1
    run([server.model("a"), server.model("b")], concurrency=3)
    assert server.most_in_flight == 3


def test_a_server_that_takes_two_at_a_time_answers_everything(server, run, tmp_path):
    server.delay = lambda seen: 0.01
    server.fault = lambda seen: error(429) if server.in_flight >= 2 else None
    assert run(server.model(), dataset=write_dataset(tmp_path / "many", 100)).complete
    assert len(server.answered) == 100
