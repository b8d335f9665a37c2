"""The floor: post every photo and read the reply, with no checks, storage, scoring or page."""

import asyncio
import sys
from pathlib import Path

import aiohttp
import pybase64

BEFORE = b'{"model":"m","messages":[{"role":"user","content":[{"type":"image_url","image_url":'
AFTER = b"}]}]}"


async def main(folder, url):
    photos = iter(sorted(Path(folder).glob("*.jpg")))

    async def work(session):
        for photo in photos:
            image = b'{"url":"data:image/jpeg;base64,%b"}' % pybase64.b64encode(photo.read_bytes())
            async with session.post(
                f"{url}/chat/completions", data=BEFORE + image + AFTER
            ) as reply:
                await reply.json()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(16)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
