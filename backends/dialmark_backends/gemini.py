"""Gemini, through Google's OpenAI-compatible endpoint."""

import os

from dialmark.backend import Settings
from dialmark_backends.endpoint import EndpointBackend
from dialmark_backends.remote.base import REASONING_TOKENS

URL = "https://generativelanguage.googleapis.com/v1beta/openai"


class GeminiBackend(EndpointBackend):
    provider = "google"
    key_variables = ("GEMINI_API_KEY",)

    def defaults(self) -> Settings:
        return self.accepted(
            {"temperature": 0, "max_tokens": REASONING_TOKENS, "top_p": None}
            | {"reasoning_effort": None}
        )

    def model_id(self) -> str:
        return self.model.id

    def base_url(self) -> str:
        return os.environ.get("GEMINI_BASE_URL") or URL
