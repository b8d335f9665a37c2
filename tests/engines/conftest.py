import pytest

from support import tiny_models


@pytest.fixture(scope="session")
def tiny_llava(tmp_path_factory):
    return tiny_models.save(tiny_models.llava, tmp_path_factory.mktemp("llava"), spread=0.5)
