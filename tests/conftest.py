import os
import socket

import pytest
from hypothesis import settings

import dialmark
from support.gauges import write_dataset
from support.server import ModelServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may reach a hosted service, whatever keys the developer has set.
for name in list(os.environ):
    if name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_API", "DIALMARK_")):
        del os.environ[name]
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1", RAY_USAGE_STATS_ENABLED="0")


@pytest.fixture(autouse=True)
def no_hosted_services(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        hosted = ("openai.com", "anthropic.com", "googleapis.com")
        assert not str(host).strip("b'").endswith(hosted), f"a test tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def server(monkeypatch):
    """A model that is always right, behind every remote backend."""
    with ModelServer() as running:
        for provider, path in (("OPENAI", "/v1"), ("ANTHROPIC", ""), ("GEMINI", "/v1")):
            monkeypatch.setenv(f"{provider}_BASE_URL", running.url + path)
            monkeypatch.setenv(f"{provider}_API_KEY", f"sk-{provider.lower()}-secret")
        yield running


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("dialmark.running.retries.FIRST_WAIT", 0.001)
    monkeypatch.setattr("dialmark.running.retries.LONGEST_WAIT", 0.01)
    monkeypatch.setattr("dialmark.running.batch_api.FIRST_POLL", 0.01)


@pytest.fixture
def gauges(tmp_path):
    return write_dataset(tmp_path / "gauges", 12)


@pytest.fixture
def run(tmp_path, gauges, quick_retries):
    """`dialmark.run` on twelve photos, into one output folder."""

    def run(models, prompt="direct", dataset=gauges, **options):
        return dialmark.run(models, prompt, dataset, **{"out": tmp_path / "out", **options})

    return run
