import os
import subprocess
import sys

import pytest

from tests.embedded.examples import ROOT, python_blocks
from tests.harness import PATIENCE

FIRST_BLOCKS = {
    page: blocks[0] for page in ("docs/python.md", "README.md") if (blocks := python_blocks(page))
}


@pytest.mark.parametrize("page", FIRST_BLOCKS)
def test_the_first_program_prints_the_text_of_a_pdf(page, tmp_path):
    (tmp_path / "example.py").write_text(FIRST_BLOCKS[page])
    env = os.environ | {"MCP_MEDIA_GATEWAY_STORE__URL": str(tmp_path / "store")}
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Rise early." in done.stdout


def test_importing_the_package_imports_nothing_else():
    code = "import sys; known = set(sys.modules); import mcp_media_gateway; print(*set(sys.modules) - known)"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=ROOT / "gateway", text=True)
    assert loaded.split() == ["mcp_media_gateway"]


def test_the_host_is_left_as_it_was(tmp_path):
    places = ("HOME", "USERPROFILE", "XDG_CACHE_HOME", "XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")
    done = subprocess.run(
        [sys.executable, "-m", "tests.embedded.host", str(tmp_path / "store")],
        cwd=ROOT,
        env=os.environ | dict.fromkeys(places, str(tmp_path / "home")),
        capture_output=True,
        text=True,
        check=False,
        timeout=3 * PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert not list(tmp_path.glob("home/**/mcp-media-gateway"))
