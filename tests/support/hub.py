"""A stand-in for the Hugging Face Hub, which serves one dataset to the real client."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "plant/gauges"


@contextmanager
def serving(files: dict[str, bytes]):
    """Yield the hub's address and the files downloaded so far. Changing `files` is a new commit."""
    downloaded = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            commit = hashlib.sha1(repr(files).encode()).hexdigest()
            path = unquote(urlsplit(self.path).path)
            name = path.partition(f"/datasets/{REPOSITORY}/resolve/")[2].partition("/")[2]
            if name in files:
                if self.command == "GET":
                    downloaded.append(name)
                self.answer(200, files[name], {"ETag": oid(name), "X-Repo-Commit": commit})
            elif path.startswith(f"/api/datasets/{REPOSITORY}/tree/"):
                tree = [
                    {"type": "file", "path": name, "size": len(data), "oid": oid(name)}
                    for name, data in files.items()
                ]
                self.answer(200, json.dumps(tree).encode())
            elif path.startswith(f"/api/datasets/{REPOSITORY}"):
                siblings = [{"rfilename": name} for name in files]
                info = {"id": REPOSITORY, "sha": commit, "siblings": siblings}
                self.answer(200, json.dumps(info).encode())
            else:
                self.answer(404, b"{}", {"X-Error-Code": "RepoNotFound"})

        do_HEAD = do_GET

        def answer(self, status, body, headers=None):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    def oid(name):
        return hashlib.sha1(files[name]).hexdigest()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", downloaded
        finally:
            server.shutdown()
