"""Revisions and downloads, against a hub on loopback."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from dialmark.backend import Model, ModelFailed
from dialmark_backends.open_models import hub
from dialmark_backends.transformers import TransformersBackend

NEEDED = {"config.json": b"{}", "tokenizer.json": b"[]", "model.safetensors": b"w" * 1000}
FILES = NEEDED | {"pytorch_model.bin": b"b" * 999, "onnx/model.onnx": b"o", "README.md": b"r"}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        name = path.rpartition("/")[2]
        if server.error or name == server.lost:
            self.send(*(server.error or (404, "EntryNotFound")), b"{}")
        elif "/tree/" in path:
            tree = [
                {"type": "file", "path": name, "size": len(content), "oid": etag(content)}
                for name, content in FILES.items()
            ]
            self.send(200, "", json.dumps(tree).encode())
        elif "/resolve/" in path:
            self.send(200, "", FILES[name])
        else:
            self.send(200, "", json.dumps({"id": "acme/vlm", "sha": server.commit}).encode())

    do_HEAD = do_GET

    def send(self, status, code, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        self.send_header("ETag", etag(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


def etag(content):
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.commit, server.asked, server.error, server.lost = "a" * 40, [], None, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, resolve = f"http://127.0.0.1:{server.server_port}", socket.getaddrinfo

        def loopback_only(host, *args, **kwargs):
            assert host == "127.0.0.1"
            return resolve(host, *args, **kwargs)

        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


def vlm(**row):
    return TransformersBackend(Model("vlm", "acme/vlm", row))


def test_the_planned_commit_is_the_one_loaded_and_needs_no_network_afterwards(server):
    assert vlm().download_bytes() == sum(map(len, NEEDED.values()))
    assert vlm().revision() == "a" * 40
    server.commit = "b" * 40  # its authors push between the plan and the download

    folder = hub.fetch("acme/vlm")

    assert folder.name == "a" * 40
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == NEEDED
    server.asked.clear()
    assert (vlm().download_bytes(), vlm().revision()) == (0, "a" * 40)
    assert hub.fetch("acme/vlm") == folder
    assert server.asked == []


def test_a_catalog_row_is_planned_without_the_network(server):
    backend = vlm(download_gb=1.5)
    assert (backend.obstacle(), backend.download_bytes()) == (None, 1_500_000_000)
    assert server.asked == []


def test_an_interrupted_download_is_not_taken_for_a_whole_one(server):
    server.lost = "tokenizer.json"
    with pytest.raises(ModelFailed, match="Can't download acme/vlm"):
        hub.fetch("acme/vlm")
    assert vlm().download_bytes() > 0
    server.lost = None
    assert {file.name for file in hub.fetch("acme/vlm").iterdir()} == NEEDED.keys()


def test_a_cache_that_another_program_filled_works_offline(server, tmp_path):
    repository = tmp_path / "models--acme--vlm"
    folder = repository / "snapshots" / ("c" * 40)
    folder.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("c" * 40)
    shards = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    for name in ("config.json", shards["a"]):
        (folder / name).touch()
    assert hub.local_folder("acme/vlm") is None
    (folder / shards["b"]).touch()
    assert (hub.fetch("acme/vlm"), vlm().revision()) == (folder, "c" * 40)
    assert server.asked == []


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ((401, "GatedRepo"), "accept its terms at https://huggingface.co/acme/vlm"),
        ((404, "RepoNotFound"), "Check the id"),
        ((403, ""), "run again"),
    ],
)
def test_a_refusal_is_one_short_line_with_the_way_out(server, error, advice):
    server.error = error
    with pytest.raises(ModelFailed, match=advice) as failure:
        hub.fetch("acme/vlm")
    assert len(str(failure.value)) < 300
    assert "\n" not in str(failure.value)


def test_offline_and_not_cached(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelFailed, match="Can't download acme/vlm"):
        vlm().revision()


def test_a_gated_model_needs_a_token_until_it_is_cached(server, monkeypatch):
    monkeypatch.setattr(hub, "has_token", lambda: False)
    assert "set HF_TOKEN" in vlm(gated=True).obstacle()
    hub.fetch("acme/vlm")
    assert vlm(gated=True).obstacle() is None


def test_one_format_of_weights_is_fetched():
    mistral = ["consolidated.safetensors", "model-1-of-1.safetensors", "config.json"]
    assert hub.needed_files(mistral) == mistral[1:]
    assert hub.needed_files(["config.json", "model.gguf"]) == []
