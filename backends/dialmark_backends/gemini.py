"""Gemini, through Google's OpenAI-compatible endpoint."""

import os
import re

from dialmark.backend import Settings
from dialmark_backends.endpoint import EndpointBackend
from dialmark_backends.remote.base import REASONING_TOKENS

URL = "https://generativelanguage.googleapis.com/v1beta/openai"
# From Gemini 3 on, Google advises against a low temperature, which can make a model loop.
BEFORE_GEMINI_3 = re.compile(r"(models/)?(gemini-[12]\.|gemma)")


class GeminiBackend(EndpointBackend):
    provider = "google"
    key_variables = ("GEMINI_API_KEY",)

    def defaults(self) -> Settings:
        temperature = 0 if BEFORE_GEMINI_3.match(self.model.id) else None
        return self.accepted(
            {"temperature": temperature, "max_tokens": REASONING_TOKENS, "top_p": None}
            | {"reasoning_effort": None}
        )

    def model_id(self) -> str:
        return self.model.id

    def base_url(self) -> str:
        return os.environ.get("GEMINI_BASE_URL") or URL
