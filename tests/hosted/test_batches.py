import asyncio

import pytest
from aiohttp import web

import dialmark
from dialmark_backends.anthropic import AnthropicBackend
from dialmark_backends.openai import OpenAIBackend
from support.commands import start, wait_until
from support.gauges import number_of, write_dataset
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


def test_a_cancelled_batch_keeps_its_replies_and_is_not_submitted_again(server, run, model):
    server.cancel_after = 5
    done = run(model, batch=True)
    assert "cancelled" in done.planned[0].problem and len(server.batches) == 1
    assert (done.scores.samples()["status"] == "ok").sum() == 5


def test_results_that_are_gone_twice_are_asked_for_again(server, run, model):
    server.batch_fault = lambda path: error(404) if path.endswith("content") else None
    assert "no longer has batch" in run(model, batch=True).planned[0].problem
    assert run(model).complete


@pytest.mark.parametrize("where", ["content", "batch-0"])
def test_one_404_does_not_cost_a_paid_batch(server, run, model, where):
    server.batch_fault = lambda path: error(404) if path.endswith(where) else None
    assert not run(model, batch=True).complete
    server.batch_fault = lambda path: None
    assert run(model).complete and len(server.seen) == 12


def test_a_batch_stays_open_for_as_long_as_the_key_is_another_projects(server, run, model):
    server.batch_fault = lambda path: error(404) if path.endswith("batch-0") else None
    for batch in (True, False, True):
        assert "key of the project" in run(model, batch=batch).planned[0].problem
    assert len(server.seen) == 12


@pytest.mark.parametrize("fault", [lambda: DROP, lambda: error(500), lambda: error(429)])
def test_a_failed_submission_adopts_no_earlier_batch_of_its_size(server, run, model, fault):
    server.add_foreign_batch(12)
    faults = [fault()]
    server.before_submit = lambda: faults.pop() if faults else None
    assert run(model, batch=True).complete and len(server.batches) == 2 and len(server.seen) == 12


def test_a_colleagues_batch_of_the_same_moment_is_not_taken_for_ours(server, run, model):
    def lose_ours_and_add_theirs():
        if not server.batches:
            id = server.add_foreign_batch(12)
            if "claude" in model:  # without tags, only its end shows whose it is
                server.foreign.remove(id)
            return DROP
        return None

    server.before_submit = lose_ours_and_add_theirs
    assert run(model, batch=True).complete and len(server.batches) == 2 and len(server.seen) == 12


def test_two_models_whose_confirmations_are_lost_each_find_their_own(server, run, model):
    other = "gpt-6-luna" if model.startswith("openai") else "claude-haiku-5.5"
    server.after_submit = lambda: DROP
    assert run([model, other], batch=True, yes=True).complete and len(server.seen) == 24


def leave_open(server, model, dataset, out, *more):
    server.batches_finish = False
    arguments = ["--dataset", dataset, "--out", out, "--batch", "--yes", *more]
    process = start("run", "--models", model, *arguments)
    wait_until(lambda: any(b'"id"' in file.read_bytes() for file in out.glob("batches/*")))
    process.terminate()
    process.communicate()
    server.batches_finish = True


def test_an_open_batch_keeps_its_row_and_is_collected_without_a_yes(server, run, model, tmp_path):
    many = write_dataset(tmp_path / "many", 1500)
    leave_open(server, model, many, tmp_path / "out", "--prompt", "direct")
    with pytest.raises(dialmark.InputError, match="--yes"):
        run(model, dataset=many, out=tmp_path / "elsewhere", batch=True)
    beside = run(server.model(), dataset=many, limit=2)
    assert len(beside.scores.to_dict()["results"]) == 2
    done = run(model, dataset=many)
    assert done.complete and done.planned[0].calls == 0 and len(server.seen) == 1502


def test_an_open_batch_is_collected_even_if_the_later_calls_get_no_yes(
    server, run, model, tmp_path
):
    many = write_dataset(tmp_path / "many", 600)
    leave_open(server, model, many, tmp_path / "out", "--prompt", "cot")
    assert "--yes" in run(model, "cot", many, batch=True).planned[0].problem
    (replies,) = (tmp_path / "out/replies").iterdir()
    assert len(replies.read_text().splitlines()) == len(server.seen) == 600


def test_removing_a_result_gives_up_a_batch_that_cannot_be_found(server, run, model):
    server.batch_fault = lambda path: error(404) if path.endswith("batch-0") else None
    dialmark.remove(run(model, batch=True).out, model)
    assert run(model).complete and len(server.seen) == 24


def test_a_trickling_response_while_polling_times_out_and_is_retried(server, run, model):
    async def trickle():
        while True:
            yield b" "
            await asyncio.sleep(0.1)

    stalls = [web.Response(body=trickle(), content_type="application/json")]
    server.batch_fault = lambda path: stalls.pop() if stalls and path.endswith("batch-0") else None
    assert run(model, batch=True, settings={"timeout": 3}).complete and not stalls
