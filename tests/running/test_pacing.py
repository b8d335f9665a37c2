"""The real pacer and retry policy against simulated servers, on a simulated clock."""

import asyncio
import math
import random
from functools import partial

import pytest

from dialmark.backend import ModelFailed, TryAgain
from dialmark.running.asking import SPARE_CHAINS
from dialmark.running.pacing import MOST, START, Pacer
from dialmark.running.retrying import Retries
from dialmark.running.tally import Tally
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


def simulate(admits, latency, calls=2000):
    """`admits(now, in_flight)` is the server's rule. Gives seconds, share rejected, level."""
    random.seed(0)
    tally = Tally(calls)
    busy = 0

    async def attempt(pacer):
        nonlocal busy
        async with pacer.slot():
            await asyncio.sleep(0.001)
            if not admits(now := asyncio.get_running_loop().time(), busy):
                pacer.turned_away()
                raise TryAgain(
                    "429", getattr(admits, "retry_after", lambda now: 1)(now), overloaded=True
                )
            busy += 1
            await asyncio.sleep(seconds := latency(busy) * random.uniform(0.7, 1.3))
            busy -= 1
            pacer.answered(seconds)

    async def main():
        pacer, retries, running = Pacer(), Retries(tally), set()
        for _ in range(calls):
            while len(running) >= pacer.level + SPARE_CHAINS:
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                [task.result() for task in done]
            running.add(asyncio.create_task(retries.call(partial(attempt, pacer))))
        await asyncio.gather(*running)
        rejected = tally.retries / (tally.retries + calls)
        return asyncio.get_running_loop().time(), rejected, pacer.level

    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        return runner.run(main())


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
def test_stays_near_a_servers_limit_without_hammering_it(rule, latency, rate):
    seconds, rejected, _ = simulate(rule(), lambda busy: latency)
    print(f"{2000 / seconds / rate:.0%} of the limit, {rejected:.0%} rejected")
    assert 2000 / seconds > 0.8 * rate and rejected < 0.25


def test_a_server_that_turns_everything_away_is_given_up_on():
    times = []
    with pytest.raises(ModelFailed, match="every call fails"):
        simulate(lambda now, in_flight: times.append(now), lambda busy: 1)
    assert max(times) < 100


def test_rises_quickly():
    seconds, _, level = simulate(lambda *_: True, lambda busy: 1, calls=1000)
    assert level == MOST and seconds < 8


def test_backs_off_from_a_server_that_queues():
    assert simulate(lambda *_: True, lambda busy: max(1, busy / 4))[2] <= 2 * START


@pytest.mark.parametrize("share", [0.1, 0.3, 0.4])
def test_random_429s_are_not_taken_for_a_limit(share):
    seconds, *_ = simulate(lambda *_: random.random() > share, lambda busy: 1, calls=5000)
    print(5000 / seconds)
    assert 5000 / seconds > START


def test_concurrency_fixes_the_level_for_all_models_of_a_server(server, run):
    server.delay = lambda seen: 0.1
    run([server.model("a"), server.model("b")], concurrency=3)
    assert server.most_in_flight == 3


def test_a_server_that_takes_two_at_a_time_answers_everything(server, run, tmp_path):
    server.delay = lambda seen: 0.01
    server.fault = lambda seen: error(429) if server.in_flight >= 2 else None
    assert run(server.model(), dataset=write_dataset(tmp_path / "many", 100)).complete
    assert len(server.answered) == 100
