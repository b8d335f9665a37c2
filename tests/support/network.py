"""A proxy and a TLS front on 127.0.0.1. Whatever name a client asks for, both lead to one port."""

import base64
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

HOST = "models.test"  # a name that isn't loopback, under a domain that never resolves


def make_certificate(folder):
    """Return a self-signed certificate for `HOST`, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2"
    names = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST}"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


@contextmanager
def tls_front(port, certificate, key):
    """Serve TLS in front of a plain port, and yield the new port."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def handle(client):
        with context.wrap_socket(client, server_side=True) as secure:
            _relay(secure, port)

    with _serving(handle) as own_port:
        yield own_port


@contextmanager
def proxy_to(plain_port, tls_port):
    """Yield a proxy that records each connection's `heads`, and insists on its `login` if set."""
    proxy = SimpleNamespace(heads=[], login=None, status=200)

    def handle(client):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        proxy.heads.append(head.decode())
        let_in = not proxy.login or base64.b64encode(proxy.login.encode()) in head
        if (status := proxy.status if let_in else 407) != 200:
            # Like many a proxy's error page, this one repeats the request.
            top = (
                f"HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: {len(head)}\r\n\r\n"
            )
            client.sendall(top.encode() + head)
            while client.recv(65536):
                pass
        elif head.startswith(b"CONNECT"):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            _relay(client, tls_port)
        else:
            _relay(client, plain_port, head)

    with _serving(handle) as port:
        proxy.address = f"127.0.0.1:{port}"
        yield proxy


def _relay(client, port, first=b""):
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(first)
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)


@contextmanager
def _serving(handle):
    def quietly(client, *_):
        with suppress(OSError):
            handle(client)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), quietly) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
