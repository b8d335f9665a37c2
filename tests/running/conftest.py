import pytest

from dialmark.models import plugins
from support.plugin import declare


@pytest.fixture
def oracle(tmp_path, monkeypatch):
    """Installs the local backend `oracle` and the plugin `broken`, here and in child processes."""
    folder = tmp_path / "site"
    path = declare(folder, oracle="support.plugin:LocalOracle", broken="no_such_module:Backend")
    monkeypatch.setenv("PYTHONPATH", path)
    monkeypatch.syspath_prepend(folder)
    for cached in (plugins.installed, plugins.load_backend):
        cached.cache_clear()
    yield
    for cached in (plugins.installed, plugins.load_backend):
        cached.cache_clear()
