"""Reads a leaderboard page without a browser."""

import gzip
import html
import json
import re
from base64 import b64decode
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Page:
    markup: str  # the visible part
    blocks: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "Page":
        whole = path.read_text(encoding="utf-8")
        blocks = re.findall(r'<script type="text/plain" id="([\w-]+)">(.*?)</script>', whole, re.S)
        return cls(whole[whole.index("<body>") : whole.index("<script")], dict(blocks))

    def unpacked(self, name: str):
        return json.loads(gzip.decompress(b64decode(self.blocks[name])))

    def texts(self, opening: str, closing: str) -> list[str]:
        parts = re.findall(f"{opening}[^>]*>(.*?){closing}", self.markup, re.S)
        return [" ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split()) for part in parts]

    @property
    def verdicts(self) -> list[str]:
        return self.texts('<article class="verdict', "</article>")

    @property
    def downloads(self) -> list[str]:
        files = re.findall(r'href="data:text/csv;base64,([^"]*)"', self.markup)
        return [b64decode(file).decode("utf-8-sig") for file in files]

    @property
    def photos(self) -> list[str]:
        return [content for name, content in self.blocks.items() if name.startswith("photo-")]

    @property
    def previews(self) -> dict[str, bytes]:
        """The large photos by sample id."""
        samples = (s for board in self.unpacked("data")["boards"] for s in board["samples"])
        urls = {sample["id"]: self.blocks.get(f"preview-{sample['number']}") for sample in samples}
        return {id: b64decode(url.partition(",")[2]) for id, url in urls.items() if url}

    @property
    def everything(self) -> str:
        """All that a reader could get out of the page, unpacked."""
        packed = [name for name in self.blocks if name == "data" or name.startswith("replies-")]
        return "\n".join([self.markup, *self.downloads, *(str(self.unpacked(n)) for n in packed)])
