"""Batches through an official SDK. Both are generated alike, so one adapter serves the two."""

import asyncio
import os
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

from dialmark.backend import BackendError, BatchNotFound, Outcomes, RequestFailed, TryAgain
from dialmark_backends.remote.base import RemoteBackend

SLOWEST_UPLOAD = 20_000  # bytes a second
CANCELLED = "its batch was cancelled. The next run asks for the replies that are missing."


class SdkBackend(RemoteBackend):
    sdk_name: ClassVar[str]
    client_name: ClassVar[str]

    def custom_headers(self) -> dict[str, str]:
        """Return the headers that the SDK would add from the environment, as for a gateway."""
        lines = os.environ.get(f"{self.sdk_name.upper()}_CUSTOM_HEADERS", "").splitlines()
        pairs = (line.partition(":") for line in lines)
        return {name.strip(): value.strip() for name, colon, value in pairs if colon}

    @cached_property
    def sdk(self) -> Any:
        return import_module(self.sdk_name)

    @cached_property
    def client(self) -> Any:
        from dialmark_backends.remote.connection import CONNECT_SECONDS, certificates_for, proxy_for

        url = self.server()
        return getattr(self.sdk, self.client_name)(
            api_key=self.key(),
            base_url=url,
            max_retries=0,  # the harness retries
            timeout=self.sdk.Timeout(self.settings["timeout"], connect=CONNECT_SECONDS),
            http_client=self.sdk.DefaultAioHttpClient(
                follow_redirects=False,
                trust_env=False,
                proxy=proxy_for(url),
                verify=certificates_for(url),
            ),
        )

    async def close(self) -> None:
        await super().close()
        if "client" in vars(self):
            await self.client.close()

    async def collect(self, batch: str) -> Outcomes | BackendError | None:
        state = None
        try:
            async with self.typed_errors(self.sdk.NotFoundError):
                state = await self.batches().retrieve(batch)
                return await self.batch_outcomes(state)
        except self.sdk.NotFoundError:
            if state is None:
                raise BatchNotFound(f"the provider shows no batch {batch} to this key") from None
            message = f"the provider no longer has batch {batch}'s results"
            raise BatchNotFound(message, results_only=True) from None

    @abstractmethod
    def batches(self) -> Any:
        """Return the SDK's resource for batches."""

    @abstractmethod
    async def batch_outcomes(self, state: Any) -> Outcomes | BackendError | None:
        """Return what `collect` does, given the SDK's record of the batch."""

    @asynccontextmanager
    async def typed_errors(self, *but: type[Exception], upload: int = 0) -> AsyncIterator[None]:
        """Turn the SDK's exceptions into the contract's. `upload` is in bytes."""
        from httpx2 import TransportError

        try:
            # The SDK times only each read, which a trickling response never exceeds.
            async with asyncio.timeout(self.settings["timeout"] + upload / SLOWEST_UPLOAD):
                yield
        except but:
            raise
        except self.sdk.APIStatusError as error:
            response = error.response
            body = self.decode(response.content)
            outcome = self.outcome(response.status_code, response.headers, body)
            raise outcome if isinstance(outcome, BackendError) else RequestFailed(body) from None
        except (self.sdk.APIConnectionError, TransportError, TimeoutError) as error:
            raise self.no_response(error) from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # The SDKs don't validate responses, so a proxy's page fails only when it is used.
            raise TryAgain(f"the response is not what the batch API sends ({error})") from None
