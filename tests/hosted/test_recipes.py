"""The manual's recipes for OpenRouter and Azure OpenAI, against stand-ins that follow their docs.

The catalog rows are read from the manual, so that what is tested is what a user would copy.
"""

import re
from pathlib import Path

import pytest
from aiohttp import web

from dialmark.store.loading import load_results
from support.gauges import number_of
from support.server import ModelServer, error

MANUAL = Path(__file__).parents[2] / "docs" / "hosted-models.md"
KEY = "the-gateways-key"


class Gateway(ModelServer):
    """Serves Chat Completions at one more path, to those who have its key."""

    def __init__(self, path):
        super().__init__()
        self.path = path

    async def _start(self):
        app = web.Application()
        app.router.add_post(f"{self.path}/chat/completions", self._call_with_key)
        self._runner = web.AppRunner(app, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _call_with_key(self, request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return error(401)
        return await self._call(request)


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    """Run the recipe under a heading, with only its server's name changed."""

    def follow(heading, gateway):
        recipe = MANUAL.read_text().partition(f"### {heading}\n")[2]
        row = re.search(r"```toml\n(.*?)```", recipe, re.DOTALL)[1]
        (catalog := tmp_path / "models.toml").write_text(re.sub("https://[^/]+", gateway.url, row))
        monkeypatch.setenv(re.search(r"\$ export (\w+)=", recipe)[1], KEY)
        return run(re.search(r"--models (\S+)", recipe)[1], catalog=catalog, budget=5)

    return follow


def statuses(done):
    return done.scores.samples()["status"].value_counts().to_dict()


def costs(done):
    (result,) = load_results(done.out)
    return [call.cost for attempt in result.attempts for call in attempt.calls if call.text]


def test_openrouter(follow):
    flagged = {"reasons": ["violence"], "flagged_input": "...", "provider_name": "Google"}
    passing = [
        error(502, "the model is down", code=502),
        error(200, "Provider returned error", code=502, metadata={"raw": "upstream broke"}),
    ]

    def fault(seen):
        if number_of(seen.photo) == 0:
            return error(403, "Your input was flagged", code=403, metadata=flagged)
        return passing.pop() if passing else None

    with Gateway("/api/v1") as gateway:
        gateway.fault = fault
        gateway.edit = lambda reply: reply["usage"].update(cost=0.0021)
        done = follow("OpenRouter", gateway)
    assert done.complete and statuses(done) == {"ok": 11, "refused": 1}
    assert costs(done) == [0.0021] * 11
    assert gateway.seen[0].body["model"] == "google/gemini-4-argon"


def test_azure_openai(follow):
    passing = [error(429, "Rate limit is exceeded", {"retry-after-ms": "20"}, code="429")]

    def fault(seen):
        if seen.body["model"] != "my-deployment":
            return error(404, code="DeploymentNotFound")
        if {"max_tokens", "temperature"} & seen.body.keys():  # as a model that thinks
            return error(400, code="unsupported_parameter")
        if number_of(seen.photo) == 0:
            return error(400, "The response was filtered", code="content_filter", param="prompt")
        return passing.pop() if passing else None

    with Gateway("/openai/v1") as gateway:
        gateway.fault = fault
        done = follow("Azure OpenAI", gateway)
    assert done.complete and statuses(done) == {"ok": 11, "refused": 1}
    assert costs(done) == [pytest.approx((1000 * 1 + 100 * 5) / 1e6)] * 11
