from functools import cache

import pytest

from dialmark.api.synth import synth_data
from dialmark_training import train
from support import trainees


@pytest.fixture(scope="session")
def dials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos") / "dials"
    synth_data(folder, 14, 1, designs="rpm", conditions="normal", size=224)
    return folder


@pytest.fixture(scope="session")
def recipes(tmp_path_factory):
    return trainees.recipes(tmp_path_factory.mktemp("pretrained"))


@pytest.fixture(scope="session")
def unbroken(recipes, dials, tmp_path_factory):
    """The finished run of a trainer, by its name."""
    folder = tmp_path_factory.mktemp("unbroken")
    return cache(lambda name: train(recipes[name], dials, folder / name))
