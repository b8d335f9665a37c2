import os
import socket

import pytest
from hypothesis import settings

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
