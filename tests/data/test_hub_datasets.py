"""hf://datasets/OWNER/NAME, through the real client and a stand-in hub."""

import json
import os
import subprocess
import sys

import pyarrow
import pytest
from pyarrow import parquet

from dialmark import InputError
from dialmark.data.labels import load_dataset
from support.commands import bench
from support.datasets import encoded, scene
from support.hub import REPOSITORY, serving

ADDRESS = f"hf://datasets/{REPOSITORY}"
LOAD = """
import json, sys
from dialmark.data.labels import load_dataset
d = load_dataset(sys.argv[1])
print(json.dumps([d.name, str(d.source.resolve()), [s.state or s.value for s in d.samples]]))
"""


def settings(url, folder, **more):
    # The client reads its settings once, so each use is a process of its own.
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own = {"HF_ENDPOINT": url, "HF_HOME": str(folder), "HF_HUB_DISABLE_XET": "1"}
    return kept | own | {"NO_PROXY": "127.0.0.1"} | more


def load(env, address=ADDRESS):
    done = subprocess.run([sys.executable, "-c", LOAD, address], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def shard(state):
    image = {"bytes": encoded(scene(state)), "path": None}
    features = {"info": {"features": {"state": {"_type": "ClassLabel", "names": ["OFF", "ON"]}}}}
    table = pyarrow.Table.from_pylist(
        [{"image": image, "state": state}], metadata={"huggingface": json.dumps(features)}
    )
    file = pyarrow.BufferOutputStream()
    parquet.write_table(table, file)
    return file.getvalue().to_pybytes()


def test_only_the_shards_of_the_split_are_downloaded_and_only_once(tmp_path):
    files = {f"data/{s}-00000-of-00001.parquet": shard(n) for n, s in enumerate(("train", "test"))}
    with serving(files) as (url, downloaded):
        name, source, labels = load(settings(url, tmp_path))
        assert (name, labels) == ("gauges/test", ["ON"])
        assert load(settings(url, tmp_path, HF_HUB_OFFLINE="1")) == [name, source, labels]
        assert downloaded == ["data/test-00000-of-00001.parquet"]
        files["data/test-00000-of-00001.parquet"] = shard(0)
        assert load(settings(url, tmp_path)) == [name, source, ["OFF"]]


def test_an_image_folder_with_metadata(tmp_path):
    files = {"README.md": b"# Gauges", "weights.bin": b"large"}
    for number, split in enumerate(("train", "test")):
        files[f"{split}/1.jpg"] = encoded(scene(number))
        files[f"{split}/metadata.jsonl"] = b'{"file_name": "1.jpg", "reading": %d}' % number
    with serving(files) as (url, downloaded):
        env = settings(url, tmp_path)
        assert load(env)[::2] == ["gauges/test", [1]]
        assert load(env, f"{ADDRESS}@main/train")[2] == [0]
        done = bench("data", "check", ADDRESS, "--format", "json", env=env)
        assert (done.returncode, json.loads(done.stdout)["samples"]) == (0, 2)
        assert "weights.bin" not in downloaded
        absent = bench("data", "check", "hf://datasets/plant/other", env=env)
        assert (absent.returncode, "Check its name" in absent.stderr) == (2, True)


@pytest.mark.parametrize("address", ["hf://plant/gauges", "hf://datasets/x", f"{ADDRESS}/../x"])
def test_a_malformed_address(address):
    with pytest.raises(InputError, match="as hf://datasets/OWNER/NAME"):
        load_dataset(address)
