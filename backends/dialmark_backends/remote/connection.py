"""The HTTP connection to a server, with the same proxy and certificates for every backend."""

from collections.abc import Mapping
from ssl import SSLContext
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from dialmark.backend import is_remote

CONNECT_SECONDS = 10


def proxy_for(url: str) -> str | None:
    """Return the proxy that the environment names for an address. Loopback never has one."""
    parts = urlsplit(url)
    if not is_remote(url) or proxy_bypass(parts.netloc):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def certificates_for(url: str) -> SSLContext | bool:
    """Return what the providers' SDKs trust: SSL_CERT_FILE, SSL_CERT_DIR or the system's store."""
    if not url.startswith("https"):
        return True
    from httpx2 import create_ssl_context

    return create_ssl_context()


class Connection:
    """Posts JSON to one address.

    The SDKs can do that too, but they take seconds to import and several times the work per call.
    """

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        self._url = url
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=certificates_for(url)),
            headers=headers,
            timeout=aiohttp.ClientTimeout(timeout, sock_connect=CONNECT_SECONDS),
            # Not `trust_env`, which would also send this server the logins in ~/.netrc.
            proxy=proxy_for(url),
        )

    async def post(self, body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        """Return the response's status, headers and body."""
        content = aiohttp.BytesPayload(body, content_type="application/json")
        # A redirect would take the photo, and perhaps the key, to another server.
        async with self._session.post(self._url, data=content, allow_redirects=False) as response:
            return response.status, response.headers, await response.read()

    async def close(self) -> None:
        await self._session.close()
