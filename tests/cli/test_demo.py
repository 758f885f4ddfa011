import json
import os
import subprocess
from pathlib import Path

import pytest

from mcp_media_gateway.demo import tour
from mcp_media_gateway.reports.blocks import describe
from tests import samples
from tests.harness import GATEWAY, Run, bytes_of


def demo(folder, command=GATEWAY, **env):
    return subprocess.run(
        [*command, "demo"], capture_output=True, text=True, cwd=folder, env=os.environ | env, check=False
    )


def test_it_delivers_every_row_and_leaves_nothing_behind(tmp_path):
    places = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "LOCALAPPDATA", "TMPDIR", "TEMP"), str(tmp_path)
    )
    done = demo(tmp_path, **places, MCP_MEDIA_GATEWAY_MODE="observe", PYTHONIOENCODING="cp437")

    assert (done.returncode, done.stderr) == (0, "")
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "chime audio/wav, really audio/mpeg audio/mpeg, same bytes" in rows
    assert "screenshot image/png, 2560x1600 image/png, 2000x1250 + note" in rows
    assert "read back intact" in rows
    assert any(row.endswith('text: "Rise early."') for row in rows)
    assert any(row.endswith('text: "We print on Friday."') for row in rows)
    assert any(row.endswith("sql: SELECT sum(units) FROM data") for row in rows)
    assert f'text: "{sum(number % 7 + 1 for number in range(1, 6001))}"' in rows
    assert any(row.startswith("flyer") and row.endswith("picture: 1") for row in rows)
    assert "icons 4 icons 4 icons, untouched" in rows
    assert all(len(line) <= 80 and line == line.rstrip() for line in done.stdout.splitlines())
    assert done.stdout.isascii() and "\x1b" not in done.stdout
    assert not list(tmp_path.rglob("mcp-media-gateway*"))


def test_it_fails_when_the_gateway_changes_nothing(tmp_path):
    program = "from mcp_media_gateway import cli; from mcp_media_gateway.demo import tour"
    program += "; tour.SETTINGS += ('mode=observe',)"
    done = demo(tmp_path, [GATEWAY[0], "-c", f"{program}; cli.main()"])

    assert done.returncode == 1
    assert f"did not deliver {', '.join(case.name for case in tour.CASES)}." in " ".join(done.stdout.split())


@pytest.mark.parametrize("case", tour.CASES, ids=lambda case: case.name)
def test_no_row_is_satisfied_by_other_content(case):
    other = tour.Received([describe(samples.image(samples.PNG))], None)
    assert not case.is_delivered(describe(samples.image(samples.JPEG)), other)


def test_the_shipped_config_transcodes_and_inlines(tmp_path):
    config = Path(__file__).parents[2] / "config.toml"
    env = os.environ | {"PATH": f"{Path(GATEWAY[0]).parent}{os.pathsep}{os.environ['PATH']}"}
    with Run(tmp_path, target=["--config", str(config)], env=env) as run:
        logo, chime, note, guidelines, palette = run.ask("tools/call", {"name": "kit"})["result"]["content"]

    assert samples.opened(logo).get_format_mimetype() == logo["mimeType"] == "image/jpeg"
    assert (chime["mimeType"], bytes_of(chime)[:4]) == ("audio/wav", b"RIFF")
    assert "converted from audio/mpeg" in note["text"]
    assert guidelines["resource"]["mimeType"] == "application/pdf"
    assert "sun" in json.loads(bytes_of(palette))
