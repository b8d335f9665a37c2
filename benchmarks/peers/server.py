"""A loopback model server that does as little as it can, so that the clients are what is timed.

It prints its port. `POST /reset` sets the delay and the limits, and returns the counts since the
last reset.
"""

import asyncio
import time
from collections import Counter
from contextlib import nullcontext

from aiohttp import web

TEXT = (
    "<control_type>pressure</control_type>\n<category>continuous</category>\n"
    "<reason>The tip of the pointer is a little past the middle of the scale.</reason>\n"
    "<confidence>0.8</confidence>\n<result>{value:.2f} bar</result>"
)


class Server:
    def __init__(self):
        self.counts = Counter()
        self.configure()

    def configure(self, delay=0.0, rate=None, burst=1, slots=None, queues=False):
        """A call beyond the `slots` is turned away, unless the server `queues`."""
        self.queue = asyncio.Semaphore(slots) if queues else None
        self.delay, self.rate, self.burst, self.slots = delay, rate, burst, slots
        self.tokens, self.filled, self.in_flight, self.first = burst, time.monotonic(), 0, None

    async def reset(self, request):
        counts, self.counts = self.counts, Counter()
        self.configure(**await request.json())
        return web.json_response(counts)

    def admit(self):
        if self.slots:
            return self.queue is not None or self.in_flight < self.slots
        if not self.rate:
            return True
        now = time.monotonic()
        self.tokens = min(self.burst, self.tokens + (now - self.filled) * self.rate)
        self.filled = now
        admitted = self.tokens >= 1
        self.tokens -= admitted
        return admitted

    async def call(self, request):
        size = 0
        async for piece in request.content.iter_any():
            size += len(piece)
        self.first = self.first or time.monotonic()
        if not self.admit():
            self.counts["rejected"] += 1
            body = {"error": {"message": "rate limit"}}
            return web.json_response(body, status=429, headers={"Retry-After": "1"})
        self.in_flight += 1
        self.counts["most_in_flight"] = max(self.counts["most_in_flight"], self.in_flight)
        async with self.queue or nullcontext():
            await asyncio.sleep(self.delay)
        self.in_flight -= 1
        self.counts.update(answered=1, bytes=size)
        self.counts["seconds"] = time.monotonic() - self.first
        text = TEXT.format(value=size % 1000 / 100)
        reply = {"id": "r", "model": "m", "created": 0, "object": "chat.completion"}
        if request.path.endswith("messages"):
            reply |= {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            reply["usage"] = {"input_tokens": 1000, "output_tokens": 50}
        else:
            message = {"role": "assistant", "content": text}
            reply["choices"] = [{"index": 0, "finish_reason": "stop", "message": message}]
            reply["usage"] = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
        return web.json_response(reply)


async def main():
    server, app = Server(), web.Application()
    app.router.add_post("/reset", server.reset)
    app.router.add_post("/v1/{path:.*}", server.call)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
