"""Take a picture of a leaderboard page: python benchmarks/screenshot.py PAGE OUT.png"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright


@click.command()
@click.argument("page_file", metavar="PAGE", type=click.Path(exists=True, path_type=Path))
@click.argument("out", metavar="OUT.png", type=Path)
@click.option("--view", default="", help="A fragment from the page's URL, such as charts?board=1.")
@click.option("--width", default=1280, show_default=True)
@click.option("--height", type=int, help="[default: down to the end of the first table]")
@click.option("--scale", default=1.5, show_default=True, help="Picture pixels per page pixel.")
@click.option("--dark", is_flag=True)
def screenshot(
    page_file: Path, out: Path, view: str, width: int, height: int | None, scale: float, dark: bool
) -> None:
    """Open PAGE in the Chromium on PATH and save what it shows."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": width, "height": height or 900},
            device_scale_factor=scale,
            color_scheme="dark" if dark else "light",
        )
        page.goto(f"{page_file.resolve().as_uri()}#{view.removeprefix('#')}")
        page.wait_for_selector("body.live")
        if not height and not view:
            bottom = page.locator(".board").first.evaluate("e => e.getBoundingClientRect().bottom")
            page.set_viewport_size({"width": width, "height": round(bottom) + 14})
        page.wait_for_function("() => !document.querySelector('figure:not([hidden]) .plot:empty')")
        page.screenshot(path=out)


if __name__ == "__main__":
    screenshot()
