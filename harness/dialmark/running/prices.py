"""What a call cost, and what one is likely to cost. An unknown price is None, never zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dialmark.backend import Reply
from dialmark.running.readers import Reader

# For estimates. The ceilings are above what any of the three providers counts.
PIXELS_PER_TOKEN, DENSEST_PIXELS, SMALLEST_PHOTO_CEILING = 750, 400, 1500
CHARACTERS_PER_TOKEN, DENSEST_CHARACTERS = 4, 2
REPLY_TOKENS, THINKING_TOKENS, ROOM_TO_THINK = 150, 1000, 4096
NO_LIMIT_TOKENS = 128_000
DEAR_MODEL = (5e-6, 25e-6)  # dollars per token in and out, assumed to decide whether to ask first


@dataclass(frozen=True)
class Prices:
    reader: Reader
    batch: bool = False  # estimate at the batch API's rates

    @property
    def billed(self) -> bool:
        return bool(self.reader.backend.provider or "price" in self.reader.model.row)

    @cached_property
    def rates(self) -> tuple[float, float] | None:
        """Dollars per input and per output token."""
        asked, answered = self._dollars(1000, 0, self.batch), self._dollars(0, 1000, self.batch)
        return None if asked is None or answered is None else (asked / 1000, answered / 1000)

    def cost(self, reply: Reply, batch: bool) -> float | None:
        if self.rates is None or reply.input_tokens is None or reply.output_tokens is None:
            return None
        cached = min(reply.cached_tokens, reply.input_tokens)
        return self._dollars(reply.input_tokens, reply.output_tokens, batch, cached)

    def likely(self, turns: Sequence[str], pixels: int) -> float:
        photo = self.reader.model.row.get("image_tokens", pixels / PIXELS_PER_TOKEN)
        thinking = THINKING_TOKENS if self._max_tokens > ROOM_TO_THINK else 0
        answered = min(REPLY_TOKENS + thinking, self._max_tokens)
        return self._estimate(photo + sum(map(len, turns)) / CHARACTERS_PER_TOKEN, answered)

    def at_most(self, turns: Sequence[str], pixels: int) -> float:
        photo = max(pixels / DENSEST_PIXELS, SMALLEST_PHOTO_CEILING)
        photo = self.reader.model.row.get("image_tokens", photo)
        text = sum(len(turn.encode()) for turn in turns) / DENSEST_CHARACTERS
        return self._estimate(photo + text, self._max_tokens)

    @property
    def _max_tokens(self) -> int:
        return self.reader.settings.get("max_tokens") or NO_LIMIT_TOKENS

    def _estimate(self, asked: float, answered: float) -> float:
        # A provider's protocol served on this machine, for a model without a price, is a local one.
        if not self.billed or (self.rates is None and self.reader.on_this_machine):
            return 0
        rates = self.rates or DEAR_MODEL
        return asked * rates[0] + answered * rates[1]

    def _dollars(self, asked: int, answered: int, batch: bool, cached: int = 0) -> float | None:
        if price := self.reader.model.row.get("price"):
            return float(asked * price["input"] + answered * price["output"]) / 1e6
        if not self.billed:
            return None
        from genai_prices import Usage, calc_price

        try:
            found = calc_price(
                Usage(input_tokens=asked, output_tokens=answered, cache_read_tokens=cached),
                self.reader.model.id,
                provider_id=self.reader.backend.provider,
                price_context={"processing": "batch"} if batch else None,
            )
        except LookupError:
            return None
        return float(found.total_price)
