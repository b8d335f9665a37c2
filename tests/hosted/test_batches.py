import pytest
from aiohttp import web

from dialmark_backends.anthropic import AnthropicBackend
from dialmark_backends.openai import OpenAIBackend
from support.commands import start, wait_until
from support.gauges import number_of
from support.server import DROP, error

pytestmark = pytest.mark.parametrize("model", ["openai:gpt-4o", "claude-sonnet-5.6"])


def test_chains_are_split_to_the_limits_and_joined_by_id_at_half_price(
    server, run, model, monkeypatch, tmp_path
):
    for backend in (OpenAIBackend, AnthropicBackend):
        monkeypatch.setattr(backend, "batch_limits", (5, 10**8))
    done = run(model, "cot", batch=True)
    assert list(server.batches.values()) == [5, 5, 2] * 3
    assert done.complete and done.scores.table("continuous")["acc_eps"].iloc[0] == 1
    direct = run(model, "cot", out=tmp_path / "direct")
    assert done.planned[0].spent == pytest.approx(direct.planned[0].spent / 2)


def test_failed_entries_are_resubmitted_or_become_errors(server, run, model):
    def fault(seen):
        if number_of(seen.photo) == 1:
            return error(400, type="invalid_request_error")
        return error(500) if number_of(seen.photo) == 2 and not server.batches else None

    server.fault = fault
    statuses = run(model, batch=True).scores.samples()["status"]
    assert list(server.batches.values()) == [12, 1] and (statuses == "error").sum() == 1


def test_a_batch_whose_confirmation_was_lost_is_not_submitted_twice(server, run, model):
    server.after_submit = lambda: DROP
    assert run(model, batch=True).complete and len(server.batches) == 1


@pytest.mark.parametrize("batch_again", [True, False])
def test_after_quitting_the_open_batch_is_collected(
    server, run, model, gauges, tmp_path, batch_again
):
    server.batches_finish = False
    arguments = ["--prompt", "direct", "--dataset", gauges, "--out", tmp_path / "out", "--batch"]
    process = start("run", "--models", model, *arguments)
    wait_until(lambda: server.batches)
    process.kill()
    process.communicate()
    server.batches_finish = True
    assert run(model, batch=batch_again).complete
    assert len(server.batches) == 1 and len(server.seen) == 12


def test_a_refused_batch_blocks_neither_other_models_nor_the_next_run(server, run, model):
    other = "claude-haiku-5.5" if model.startswith("openai") else "gpt-6-luna"
    server.batch_fault = lambda path: (
        error(404)
        if ("messages" in path) == ("claude" in model) and "content" not in path
        else None
    )
    done = run([model, other], batch=True, budget=0.11)
    assert "batch was refused" in done.planned[0].problem and done.planned[1].problem is None
    assert run(model).complete


def test_a_proxys_page_while_polling_is_retried(server, run, model):
    pages = [web.Response(text="<html>", content_type="text/html")]
    server.batch_fault = lambda path: pages.pop() if pages and path.endswith("batch-0") else None
    assert run(model, batch=True).complete and not pages and len(server.batches) == 1


def test_a_batch_whose_results_are_gone_is_given_up(server, run, model):
    server.batch_fault = lambda path: error(404) if path.endswith("content") else None
    assert "no longer has batch" in run(model, batch=True).planned[0].problem
    assert run(model).complete


def test_a_cancelled_batch_keeps_its_replies_and_is_not_submitted_again(server, run, model):
    server.cancel_after = 5
    done = run(model, batch=True)
    assert "cancelled" in done.planned[0].problem and len(server.batches) == 1
    assert (done.scores.samples()["status"] == "ok").sum() == 5
