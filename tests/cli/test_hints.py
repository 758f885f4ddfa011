"""The setting that `wrap` names for a known server."""

import pytest

from tests.cli.client_files import cursor

pytestmark = pytest.mark.usefixtures("home")
PLAYWRIGHT = {"command": "npx", "args": ["-y", "@playwright/mcp@latest"]}


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("npx -y @playwright/mcp@latest", "--set files.folders=.playwright-mcp "),
        ("npx @playwright/mcp --config browser.json", "--set files.folders=.playwright-mcp "),
        ("/usr/bin/playwright-mcp --output-dir /srv/out", "--set files.folders=/srv/out "),
        ("node node_modules/@playwright/mcp/cli.js --output-dir=out", "--set files.folders=out "),
        ("npx chrome-devtools-mcp@latest", "large screenshots"),
    ],
)
def test_a_known_server_gets_a_hint_and_no_folder(cli, command, hint):
    program, *args = command.split()
    path = cursor(browser={"command": program, "args": args})
    assert hint in cli("wrap cursor")
    assert "files.folders" not in path.read_text()
    assert hint in cli("wrap cursor")
    assert "  hint  " not in cli("unwrap cursor")


@pytest.mark.parametrize(
    ("entry", "options"),
    [
        (PLAYWRIGHT, "--set files.folders=out"),
        (PLAYWRIGHT | {"env": {"MCP_MEDIA_GATEWAY_FILES__FOLDERS": "out"}}, ""),
        ({"command": "npx", "args": ["@other/playwright-mcp-server", "./.playwright-mcp"]}, ""),
    ],
)
def test_there_is_no_hint_where_none_is_needed(cli, entry, options):
    cursor(browser=entry)
    report = cli(f"wrap cursor {options}")
    assert "wrapped" in report and "  hint  " not in report
