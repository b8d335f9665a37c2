"""The pacer's level after given outcomes. How fast that makes a run is measured in benchmarks/."""

import asyncio
import random

from dialmark.running.pacing import MOST, START, Pacer
from support.gauges import write_dataset
from support.server import error


def level_after(outcomes):
    """Each outcome is a reply's seconds, or None for a 429. Calls are always waiting."""

    async def drive():
        pacer = Pacer()
        pacer._waiting.append(asyncio.Future())
        for seconds in outcomes:
            pacer.turned_away() if seconds is None else pacer.answered(seconds)
        return pacer.level

    return asyncio.run(drive())


def test_rises_quickly():
    assert level_after([1.0] * 100) == MOST


def test_backs_off_on_429s_and_recovers():
    assert level_after([None] * 40) < 1
    assert level_after([None] * 20 + [1.0] * 200) > START


def test_backs_off_on_slow_replies():
    assert level_after([1.0] * 100 + [10.0] * 150) < START


def test_random_429s_are_not_taken_for_a_limit():
    chance = random.Random(1)
    assert level_after([None if chance.random() < 0.3 else 1.0 for _ in range(3000)]) > START


def test_concurrency_fixes_the_level_for_all_models_of_a_server(server, run):
    server.delay = lambda seen: 0.02
    run([server.model("a"), server.model("b")], concurrency=3)
    assert server.most_in_flight == 3


def test_a_server_that_takes_two_at_a_time_answers_everything(server, run, tmp_path):
    server.delay = lambda seen: 0.01
    server.fault = lambda seen: error(429) if server.in_flight >= 2 else None
    assert run(server.model(), dataset=write_dataset(tmp_path / "many", 150)).complete
    assert len(server.answered) == 150
