"""Calling through an official SDK. Both are generated alike, so one adapter serves the two."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, ClassVar

from dialmark.backend import BackendError, ModelFailed, Outcomes, RequestFailed, TryAgain
from dialmark_backends.remote.base import CONNECT_SECONDS, JSON, RemoteBackend, Response

CANCELLED = "its batch was cancelled. The next run asks for the replies that are missing."


class SdkBackend(RemoteBackend):
    sdk_name: ClassVar[str]
    client_name: ClassVar[str]
    path: ClassVar[str]

    client: Any = None

    async def open(self) -> None:
        self.sdk = import_module(self.sdk_name)
        self.client = getattr(self.sdk, self.client_name)(
            api_key=self.key(),
            base_url=self.base_url(),
            max_retries=0,  # the harness retries
            timeout=self.sdk.Timeout(self.settings["timeout"], connect=CONNECT_SECONDS),
            # A redirect would take the photo, and perhaps the key, to another server.
            http_client=self.sdk.DefaultAioHttpClient(follow_redirects=False),
        )

    async def close(self) -> None:
        if self.client is not None:
            await self.client.close()

    async def post(self, body: bytes) -> Response:
        from httpx2 import Response as HttpResponse

        try:
            # The SDK's typed methods would validate and encode the photo's base64 text.
            response = await self.client.post(
                self.path, content=body, cast_to=HttpResponse, options={"headers": JSON}
            )
        except self.sdk.APIStatusError as error:
            response = error.response
        except self.sdk.APIConnectionError as error:
            raise self.no_response(error) from None
        return response.status_code, response.headers, response.content

    async def collect(self, batch: str) -> Outcomes | BackendError | None:
        try:
            with self.typed_errors(self.sdk.NotFoundError):
                return await self.batch_outcomes(batch)
        except self.sdk.NotFoundError:
            return ModelFailed(
                f"the provider no longer has batch {batch} or its results. "
                "The next run asks for those replies again."
            )

    @abstractmethod
    async def batch_outcomes(self, batch: str) -> Outcomes | BackendError | None:
        """`collect`, with the SDK's own exceptions."""

    @contextmanager
    def typed_errors(self, *but: type[Exception]) -> Iterator[None]:
        """Turn the SDK's exceptions into the contract's."""
        from httpx2 import TransportError

        try:
            yield
        except but:
            raise
        except self.sdk.APIStatusError as error:
            response = error.response
            body = self.decode(response.content)
            outcome = self.outcome(response.status_code, response.headers, body)
            raise outcome if isinstance(outcome, BackendError) else RequestFailed(body) from None
        except (self.sdk.APIConnectionError, TransportError) as error:
            raise self.no_response(error) from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # The SDKs don't validate responses, so a proxy's page fails only when it is used.
            raise TryAgain(f"the response is not what the batch API sends ({error})") from None
