"""Real screenshots, by the Playwright MCP server, of a page on loopback."""

import json
import random
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import Run, bytes_of, stored_uris
from tests.media.model import words
from tests.outside.node import program
from tests.samples import noisy, opened

pytestmark = pytest.mark.outside

WORDS = ["gateway", "picture", "relay", "honest", "label", "window", "bytes", "client", "quick", "legible"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def browser(folder, viewport, *flags, settings=("--profile=claude-desktop",)):
    chance = random.Random(0)
    paragraphs = (f"<p><b>{number}.</b> {' '.join(chance.choices(WORDS, k=70))}</p>" for number in range(87))
    (folder / "photo.jpg").write_bytes(noisy("JPEG", 700, 500))
    page = f"<body style='font:20px sans-serif'><img src=photo.jpg align=right>{''.join(paragraphs)}"
    (folder / "index.html").write_text(page)
    launch = {"executablePath": shutil.which("chromium"), "args": QUIET, "chromiumSandbox": False}
    (folder / "browser.json").write_text(
        json.dumps({"browser": {"browserName": "chromium", "launchOptions": launch}})
    )
    command = [
        *program("playwright-mcp"),
        "--headless",
        "--isolated",
        "--config",
        str(folder / "browser.json"),
    ]
    command += ["--output-dir", str(folder), "--viewport-size", viewport, *flags]
    # The server's own five seconds are too few for a long page on a busy machine.
    command += ["--timeout-action", "90000"]
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site,
        Run(folder, *settings, target=["--", *command]) as gateway,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        call(gateway, "browser_navigate", url=f"http://127.0.0.1:{site.server_port}/")
        yield gateway
        site.shutdown()


def call(gateway, tool, **arguments):
    """The pictures in the result, which are also saved to be looked at, and the whole result."""
    gateway.start("tools/call", {"name": tool, "arguments": arguments})
    while (result := gateway.receive().get("result")) is None:
        assert b'"notifications/' in gateway.last_line
    assert not result.get("isError"), result
    assert len(gateway.last_line) <= 1_000_000
    pictures = [block for block in result["content"] if block["type"] == "image"]
    for number, block in enumerate(pictures):
        (gateway.folder / f"{tool}-{number}.{block['mimeType'][6:]}").write_bytes(bytes_of(block))
    return [opened(block).size for block in pictures], result


@pytest.mark.parametrize(("profile", "size"), [("claude-desktop", (2000, 1125)), ("gemini", (3840, 2160))])
def test_a_4k_screenshot_of_a_server_that_clicks(tmp_path, profile, size):
    settings = (f"--profile={profile}", "limits.result_bytes=1000000")
    with browser(tmp_path, "3840x2160", "--caps", "vision", settings=settings) as gateway:
        assert call(gateway, "browser_take_screenshot", type="png")[0] == [size]


def test_a_full_page_screenshot(tmp_path):
    with browser(tmp_path, "1280x720") as gateway:
        sizes, result = call(gateway, "browser_take_screenshot", type="png", fullPage=True)
        assert {width for width, _ in sizes} == {1280}
        assert f"into {len(sizes)} tiles" in words(result) and len(sizes) >= 5
        assert call(gateway, "read_stored", uri=stored_uris(result)[0], tile=5)[0][0][0] == 1280


def test_a_screenshot_and_a_pdf_that_are_only_saved_reach_the_model(tmp_path):
    settings = ("--profile=claude-desktop", f"files.folders={tmp_path}", f"cwd={tmp_path}")
    with browser(
        tmp_path, "1280x720", "--caps", "pdf", "--image-responses", "omit", settings=settings
    ) as gateway:
        assert call(gateway, "browser_take_screenshot", type="png", filename="a b.png")[0] == [(1280, 720)]
        assert "[Page 2]" in words(call(gateway, "browser_pdf_save")[1])
        assert call(gateway, "browser_evaluate", function="() => 'a b.png, photo.jpg'")[0] == []
