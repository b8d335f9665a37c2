"""Each way that a server can fail."""

import json
import time
from email.utils import formatdate
from functools import partial

import pytest
from aiohttp import web

from dialmark.backend import ModelFailed, Reply
from dialmark.running.retries import FAILURES, MOST_REJECTED
from dialmark.running.throttle import START
from dialmark_backends.remote.faults import fault
from support.commands import bench
from support.gauges import number_of, write_dataset
from support.server import DROP, error

MODELS = ["openai:gpt-4o", "claude-haiku-5.5", "gemini-3.8-flash"]
PASSING = [
    lambda: error(429),
    lambda: error(500),
    lambda: error(529),
    lambda: DROP,
    lambda: error(200, "upstream broke at 5 bar"),
    lambda: web.json_response({"choices": []}),
    lambda: web.Response(text="<html>proxy 502</html>"),
]


def statuses(done):
    return done.scores.samples()["status"].value_counts().to_dict()


@pytest.mark.parametrize("model", MODELS)
def test_passing_faults_are_retried_and_never_stored(server, run, model, capsys):
    faults = list(PASSING)
    server.fault = lambda seen: faults.pop()() if faults else None
    done = run(model)
    assert statuses(done) == {"ok": 12} and len(server.seen) == 12 + len(PASSING)
    assert f"{len(PASSING)} retries" in capsys.readouterr().err


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (500, FAILURES)])
def test_a_lasting_fault_of_one_request_is_an_error_until_the_next_run(
    server, run, model, status, attempts
):
    server.fault = lambda seen: error(status) if number_of(seen.photo) == 5 else None
    done = run(model)
    assert not done.complete and statuses(done) == {"ok": 11, "error": 1}
    assert len(server.seen) == 11 + attempts
    server.fault = lambda seen: None
    assert run(model).complete and len(server.seen) == 12 + attempts


@pytest.mark.parametrize(
    ("model", "response"),
    [
        (MODELS[0], lambda: error(401, "the reason")),
        (MODELS[0], lambda: error(404, "the reason", code="model_not_found")),
        (MODELS[0], lambda: error(429, "the reason", type="insufficient_quota")),
        (MODELS[0], lambda: error(429, "the reason", code="project_spend_limit_exceeded")),
        (MODELS[0], lambda: error(400, "the reason", code="unsupported_parameter")),
        (MODELS[0], lambda: error(429, "the reason", headers={"Retry-After": "86400"})),
        (MODELS[1], lambda: error(402, "the reason")),
        (MODELS[1], lambda: error(400, "the reason: your credit balance is too low")),
        (
            MODELS[1],
            lambda: error(
                429, "the reason", details={"error_code": "enforced_spend_limit_reached"}
            ),
        ),
        (
            MODELS[2],
            lambda: web.json_response(
                [{"error": {"message": "the reason: API key not valid"}}], status=400
            ),
        ),
    ],
)
def test_a_model_that_cannot_work_stops_at_once_and_the_others_go_on(
    server, run, model, response, caplog
):
    server.fault = lambda seen: None if seen.body["model"] == "m" else response()
    done = run([model, server.model()], concurrency=1)
    assert statuses(done) == {"ok": 12, "error": 12} and len(server.seen) <= 14
    assert "the reason" in caplog.text


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("concurrency", [None, 1])
def test_a_model_that_rejects_every_call_alike_is_stopped(
    server, run, model, concurrency, tmp_path
):
    server.fault = lambda s: error(400, f"account on hold (req_0000{len(server.seen)})")
    many = write_dataset(tmp_path / "many", 100)
    done = run(model, dataset=many, concurrency=concurrency, yes=True)
    assert "every call is rejected: HTTP 400: account on hold" in done.planned[0].problem
    assert MOST_REJECTED <= len(server.seen) <= MOST_REJECTED + 2 * START


def test_rejections_that_overtake_a_slow_reply_stop_nothing(server, run, tmp_path):
    server.fault = lambda seen: error(400) if number_of(seen.photo) % 4 else None
    server.delay = lambda seen: 0.3
    done = run(MODELS[1], dataset=write_dataset(tmp_path / "many", 40))
    assert statuses(done) == {"ok": 10, "error": 30}


def test_photos_that_were_rejected_before_do_not_keep_a_rerun_from_the_others(
    server, run, tmp_path
):
    reason = "can't read /srv/uploads/photo.jpg with key=abcdefgh"  # which is stored redacted
    server.fault = lambda seen: error(400, reason) if number_of(seen.photo) < 12 else None
    rerun = partial(run, MODELS[1], dataset=write_dataset(tmp_path / "many", 20), concurrency=1)
    assert "every call is rejected" in rerun().planned[0].problem
    assert statuses(rerun()) == {"ok": 8, "error": 12}
    assert "every call" not in (rerun().planned[0].problem or "")


def test_a_function_that_fails_on_its_first_photos_is_not_stopped(run):
    def reader(photo, prompt):
        raise ValueError("no dial")

    assert "every call" not in (run(reader).planned[0].problem or "")


@pytest.mark.parametrize(
    ("fields", "meaning"),
    [
        ({"message": "no", "metadata": {"reasons": ["violence"], "flagged_input": "?"}}, Reply),
        ({"message": "no", "metadata": {"error_type": "content_policy_violation"}}, Reply),
        ({"message": 'm requires moderation. Your input was flagged for "violence".'}, Reply),
        ({"message": "Key limit exceeded"}, ModelFailed),
    ],
)
def test_a_403_stops_the_model_unless_it_is_about_one_photo(fields, meaning):
    assert isinstance(fault(403, {}, {"error": {"code": 403, **fields}}), meaning)


@pytest.mark.parametrize(
    ("response", "billed"),
    [
        *((lambda status=status: error(status), True) for status in (502, 504, 524, 200)),
        (lambda: error(200, code=400), True),
        (lambda: web.json_response({"choices": [{"finish_reason": "error"}]}), True),
        (lambda: web.Response(text=json.dumps({"choices": "x" * 5_000_000})), True),
        *((lambda status=status: error(status), False) for status in (400, 401, 429, 503, 529)),
    ],
)
def test_a_failed_call_counts_if_the_model_may_have_done_the_work(
    server, run, response, billed, capsys
):
    server.fault = lambda seen: response() if len(server.seen) == 1 else None
    run(MODELS[0], limit=1)
    assert ("unconfirmed" in capsys.readouterr().err) == billed


def test_replies_in_flight_are_kept_when_credit_runs_out(server, run):
    server.delay = lambda seen: 0.2
    server.fault = lambda seen: error(402) if len(server.seen) > 5 else None
    assert statuses(run(MODELS[0])) == {"ok": 5, "error": 7}


def test_a_server_that_always_fails_is_given_up_on(server, run, tmp_path):
    server.fault = lambda seen: error(500)
    done = run(server.model(), dataset=write_dataset(tmp_path / "many", 200))
    assert "every call fails" in done.planned[0].problem
    assert len({seen.photo for seen in server.seen}) < 100


def test_retry_after_is_honoured(server, run):
    server.fault = lambda s: (
        error(429, headers={"Retry-After": "0.3"}) if len(server.seen) == 1 else None
    )
    run(MODELS[0], limit=1)
    assert server.seen[1].time - server.seen[0].time >= 0.3


def test_geminis_retry_delay_is_honoured(server, run):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"},
    ]
    body = [{"error": {"code": 429, "message": "quota", "details": details}}]
    server.fault = lambda s: web.json_response(body, status=429) if len(server.seen) == 1 else None
    assert run(MODELS[2], limit=1).complete
    assert server.seen[1].time - server.seen[0].time >= 0.3


def test_retry_after_in_milliseconds_and_as_a_date():
    assert fault(429, {"retry-after-ms": "250", "retry-after": "1"}, {}).after == 0.25
    date = formatdate(time.time() + 100, usegmt=True)
    assert 50 < fault(503, {"retry-after": date}, {}).after <= 100


def test_a_reply_that_never_comes_times_out_and_is_asked_again(server, run):
    server.delay = lambda seen: 30 if len(server.seen) == 1 else 0
    assert run(MODELS[0], limit=1, settings={"timeout": 1}).complete and len(server.seen) == 2


def test_a_server_that_is_down_is_named_and_leaves_no_trace_once_corrected(
    server, gauges, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    common = ["--dataset", gauges, "--out", tmp_path / "out"]
    done = bench("run", "--models", "endpoint:m@http://127.0.0.1:1/v1,openai:gpt-4o", *common)
    assert done.returncode == 1 and done.stderr.count("that the server is up") == 2
    done = bench("run", "--models", server.model(), *common)
    assert done.returncode == 0 and "gpt-4o" not in done.stdout
