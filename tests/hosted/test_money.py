"""Budgets and consent. Each call to the loopback gpt-4o costs $0.0035."""

import os
import pty

import pytest

import dialmark
from support.commands import start
from support.gauges import write_dataset

CALL = 0.0035


@pytest.fixture
def many(tmp_path):
    return write_dataset(tmp_path / "many", 120)


@pytest.mark.parametrize("batch", [False, True])
def test_a_budget_holds_with_calls_in_flight_and_a_larger_one_resumes(server, run, many, batch):
    server.delay = lambda seen: 0.02
    price = CALL / 2 if batch else CALL
    options = {"dataset": many, "batch": batch}
    first = run("openai:gpt-4o", budget=0.1, **options)
    made = len(server.seen)
    assert not first.complete and "--budget" in first.planned[0].problem
    assert 0.08 < made * price <= 0.1
    run("openai:gpt-4o", budget=0.1, **options)
    assert len(server.seen) == made
    assert run("openai:gpt-4o", budget=1, **options).complete and len(server.seen) == 120


def test_a_budget_holds_when_calls_cost_more_than_expected(server, run, many):
    server.tokens = (40_000, 100)
    run("openai:gpt-4o", dataset=many, budget=0.5)
    assert len(server.seen) == 4  # at $0.101 each


def test_replies_without_token_counts_use_up_the_budget_for_good(server, run):
    server.edit = lambda reply: reply.pop("usage")
    for _ in range(2):
        run("openai:gpt-4o", budget=0.05)
        assert len(server.seen) == 3


def test_a_tuned_model_is_estimated_like_its_base(server, run):
    done = run("openai:gpt-4o-mini,openai:gpt-4o-mini-2024-07-18", dry_run=True)
    assert done.planned[0].estimated_cost == done.planned[1].estimated_cost > 0.08


def test_a_budget_refuses_an_unknown_price_and_takes_the_users_own(server, run, tmp_path):
    with pytest.raises(dialmark.InputError, match="price is unknown"):
        run("openai:mystery", budget=1)
    rows = tmp_path / "models.toml"
    rows.write_text(
        '[models.mine]\nid = "mystery"\nbackends = ["openai"]\nprice = { input = 1, output = 10 }'
    )
    assert run("mine", budget=1, catalog=rows).planned[0].spent == pytest.approx(12 * 0.002)


def test_a_group_spends_nothing_without_a_yes(server, run):
    done = run(["hosted", server.model()], limit=1)
    assert done.complete and [seen.body["model"] for seen in server.seen] == ["m"]
    problems = {model.model: model.problem for model in done.planned}
    assert "--yes" in problems["gpt-6-luna"] and "gpt-6.2-sol" in problems["gpt-5"]
    run("hosted", limit=1, yes=True)
    asked = {seen.body["model"] for seen in server.seen}
    assert {"gpt-6-luna", "claude-haiku-5-5", "gemini-3.8-flash"} <= asked and "gpt-5" not in asked


def test_a_named_model_asks_only_above_a_dollar(server, run, many):
    assert run("gpt-6.3-astra", limit=2).complete
    with pytest.raises(dialmark.InputError, match="--yes or --budget"):
        run("gpt-6.3-astra", dataset=many)
    assert len(server.seen) == 2


@pytest.mark.parametrize("batch", [False, True])
def test_a_run_that_was_expected_to_be_cheap_stops_when_it_is_not(server, run, batch):
    server.tokens = (1000, 16_000)
    done = run("gpt-6.3-astra", batch=batch)
    assert "--yes" in done.planned[0].problem and done.planned[0].spent <= 2


@pytest.mark.parametrize(("typed", "asked"), [(b"y\n", True), (b"\n", False)])
def test_a_terminal_is_asked(server, gauges, tmp_path, typed, asked):
    ours, theirs = pty.openpty()
    arguments = ["--models", "hosted", "--dataset", gauges, "--limit", 1]
    process = start("run", *arguments, cwd=tmp_path, stdin=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"[y/n]" not in shown:
        shown += os.read(ours, 4096)
    assert b"Will run" in shown and not server.seen
    os.write(ours, typed)
    with pytest.raises(OSError):  # how a terminal says that the process has ended
        while os.read(ours, 4096):
            pass
    process.communicate()
    assert bool(server.seen) == asked
