import shlex

import pytest

from mcp_media_gateway import speech_model
from mcp_media_gateway.cli import main


@pytest.fixture
def home(empty_home, monkeypatch):
    for name in (
        *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "APPDATA", "LOCALAPPDATA", "CODEX_HOME"),
        *(
            "CLAUDE_CONFIG_DIR",
            "GEMINI_CLI_HOME",
            "COPILOT_HOME",
            "CLINE_MCP_SETTINGS_PATH",
            "CLINE_DIR",
            "CLINE_DATA_DIR",
            "OPENCODE_CONFIG",
            "OPENCODE_CONFIG_DIR",
        ),
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(empty_home / "AppData/Local"))
    # The store too, which Windows places by its own rules. No test may download a model.
    monkeypatch.setenv("MCP_MEDIA_GATEWAY_STORE__URL", str(empty_home / "store"))
    monkeypatch.setattr(speech_model, "is_installed", lambda: False)
    return empty_home


@pytest.fixture
def cli(capfd, home):
    def run(line: str, status: int = 0) -> str:
        with pytest.raises(SystemExit) as exit:
            main(shlex.split(line))
        out, err = capfd.readouterr()
        assert exit.value.code == status, err
        assert "s3cret" not in out + err
        return err if status else out

    return run
