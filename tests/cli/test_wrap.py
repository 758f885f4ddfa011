"""`wrap` and `unwrap` on a realistic file of each client, in a home folder of the test's own."""

import base64
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from mcp_media_gateway.client_files import backups, launcher, text_file
from mcp_media_gateway.client_files.known_clients import CLIENTS
from mcp_media_gateway.errors import UsageError
from tests.cli.client_files import FILES, URL, cursor, entries, install, starting, words
from tests.harness import GATEWAY

pytestmark = pytest.mark.usefixtures("home")
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")


def saved(path):
    place = backups.place_for(path)
    return sorted(place.parent.glob(f"{place.name}.backup-*"))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_clients_file_comes_back_byte_for_byte(cli, client):
    path = install(client)
    before = entries(client, path)
    report = cli(f"wrap {client}")
    assert report.count("  wrapped  ") == 2
    assert ("remote (remote server)" in report) == ("remote" in before)

    program, *leading = [*launcher.find(), "run", "--profile", CLIENTS[client].profile, "--name"]
    assert os.path.isabs(program)
    assert entries(client, path) == {
        name: entry | starting(client, program, *leading, name, "--", *words(entry))
        if "command" in entry
        else entry
        for name, entry in before.items()
    }

    wrapped = path.read_bytes()
    assert "Nothing to change" in cli(f"wrap {client}")
    assert cli(f"unwrap {client}").count("  unwrapped  ") == 2
    assert "Nothing to change" in cli(f"unwrap {client}")
    assert path.read_bytes() == FILES[client].encode()
    assert [file.read_bytes() for file in saved(path)] == [FILES[client].encode(), wrapped]


def test_a_projects_folder_gains_no_file_and_status_names_old_backups(home):
    def command(*words):
        return subprocess.run(
            [*GATEWAY, *words], cwd=project, capture_output=True, text=True, check=True
        ).stdout

    (project := home / "project").mkdir(parents=True)
    path = project / ".mcp.json"
    path.write_text(text := '{"mcpServers": {"a": {"command": "a", "env": {"KEY": "s3cret"}}}}')
    report = command("wrap", "claude-code", "--file", ".mcp.json")
    [backup] = saved(path)
    assert (os.listdir(project), backup.read_text(), backup.name in report) == ([".mcp.json"], text, True)
    old = [project / ".mcp.json.backup-1", home / ".claude.json.backup-12"]
    for file in (*old, home / ".claude.json.backup"):
        file.write_text(text)
    assert json.loads(command("status", "--json"))["old_backups"] == sorted(map(str, old))
    assert ".mcp.json.backup-1" in command("status")


def test_a_file_that_cannot_be_backed_up_is_left_alone(cli):
    path = install("cursor")
    (folder := backups.place_for(path).parent).parent.mkdir(parents=True)
    folder.write_text("in the way")
    assert "cannot back it up" in cli("wrap cursor", status=2)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [FILES["cursor"].encode()]


@pytest.mark.parametrize(
    ("platform", "client", "place"),
    [
        ("darwin", "claude-desktop", "Library/Application Support/Claude/claude_desktop_config.json"),
        ("linux", "vscode", ".config/Code/User/mcp.json"),
        ("win32", "vscode", "AppData/Roaming/Code/User/mcp.json"),
        ("linux", "claude-code", ".claude.json"),
        ("linux", "cursor", ".cursor/mcp.json"),
        ("linux", "gemini", ".gemini/settings.json"),
        ("linux", "codex", ".codex/config.toml"),
        ("win32", "opencode", ".config/opencode/opencode.json"),
        ("linux", "copilot", ".copilot/mcp-config.json"),
        ("linux", "windsurf", ".codeium/windsurf/mcp_config.json"),
        ("linux", "cline", ".cline/data/settings/cline_mcp_settings.json"),
        ("linux", "kiro", ".kiro/settings/mcp.json"),
        ("linux", "lm-studio", ".lmstudio/mcp.json"),
        ("darwin", "zed", ".config/zed/settings.json"),
        ("win32", "zed", "AppData/Roaming/Zed/settings.json"),
    ],
)
def test_where_each_file_is(home, monkeypatch, platform, client, place):
    monkeypatch.setattr(sys, "platform", platform)
    assert CLIENTS[client].files()[0] == home / place


def test_the_windows_store_build_and_codex_home(home, monkeypatch):
    roaming = home / "AppData/Local/Packages/Claude_abc/LocalCache/Roaming"
    roaming.mkdir(parents=True)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("CODEX_HOME", str(home / "x"))
    assert roaming / "Claude/claude_desktop_config.json" in CLIENTS["claude-desktop"].files()
    assert CLIENTS["codex"].files() == [home / "x/config.toml"]


@pytest.mark.parametrize(
    ("client", "variable", "place"),
    [
        ("cline", "CLINE_DIR", "data/settings/cline_mcp_settings.json"),
        ("cline", "CLINE_DATA_DIR", "settings/cline_mcp_settings.json"),
        ("opencode", "OPENCODE_CONFIG_DIR", "opencode.jsonc"),
        ("windsurf", "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME", "devin/mcp_config.json"),
    ],
)
def test_a_file_in_a_folder_that_a_variable_names(cli, home, monkeypatch, client, variable, place):
    monkeypatch.setenv(variable, str(home / ".config"))
    (path := home / ".config" / place).parent.mkdir(parents=True)
    path.write_text(FILES[client], encoding="utf-8")
    assert cli("wrap --all").count("  wrapped  ") == 2


def test_only_profile_and_dry_run(cli):
    path = install("gemini")
    assert "Dry run" in cli("wrap gemini --dry-run")
    assert "did you mean files?" in cli("wrap gemini --only fils", status=2)
    assert "did you mean repair?" in cli("wrap gemini --profile repiar", status=2)
    assert [file.read_text() for file in path.parent.iterdir()] == [FILES["gemini"]]

    cli("wrap gemini --only files --profile repair")
    assert "args" not in entries("gemini", path)["bare"]
    assert "files (already wrapped, profile repair)" in cli("wrap gemini")
    assert cli("wrap gemini --profile openai").count("  updated  ") == 2
    cli("unwrap gemini")
    assert path.read_text() == FILES["gemini"]


def test_a_projects_file_is_edited_only_when_named(cli):
    install("claude-code")
    project = Path(".mcp.json")
    project.write_text(text := '{"mcpServers": {"a": {"command": "a"}}}')
    assert "--file .mcp.json" in cli("wrap claude-code")
    assert project.read_text() == text
    cli("wrap claude-code --file .mcp.json")
    assert entries("claude-code", project)["a"]["args"][-2:] == ["--", "a"]


def test_unwrap_keeps_later_edits(cli):
    path = cursor(a={"command": "a", "args": ["1"]}, b={"command": "b"})
    cli("wrap cursor")
    edited = entries("cursor", path)
    edited["a"]["args"][-2:-2] = ["env"]
    edited["b"]["args"][-2:-2] = ["--set", "mode=observe"]
    edited["b"]["env"] = {"K": "v"}
    path.write_text(json.dumps({"mcpServers": edited}, indent=4))
    cli("unwrap cursor")
    assert entries("cursor", path) == {
        "a": {"command": "env", "args": ["a", "1"]},
        "b": {"command": "b", "args": [], "env": {"K": "v"}},
    }


def test_a_gateway_that_has_moved_is_updated(cli):
    path = cursor(a={"command": "/gone/mcp-media-gateway", "args": ["run", "--profile", "openai", "--", "a"]})
    assert "updated    a (profile openai)" in cli("wrap cursor")
    assert entries("cursor", path)["a"]["command"] == launcher.find()[0]


@pytest.mark.parametrize("module", [["-P", "-m", "gateway"], ["-m", "gateway"]])
def test_an_entry_that_starts_the_released_module_is_mended_or_removed(cli, module):
    entry = {"command": "/old/python", "args": [*module, "run", "--profile", "claude", "--", "a", "1"]}
    path = install("claude-code", text := json.dumps({"mcpServers": {"a": entry}}))
    assert "updated    a (profile claude)" in cli("wrap claude-code")
    mended = [*launcher.find(), "run", "--profile", "claude", "--name", "a", "--", "a", "1"]
    assert words(entries("claude-code", path)["a"]) == mended
    path.write_text(text)
    cli("unwrap claude-code")
    assert entries("claude-code", path) == {"a": {"command": "a", "args": ["1"]}}


def test_another_program_named_gateway_is_a_server_like_any_other(cli):
    path = cursor(a={"command": "python", "args": ["-m", "gateway", "run"]})
    cli("wrap cursor")
    assert words(entries("cursor", path)["a"])[-5:] == ["--", "python", "-m", "gateway", "run"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("--set mode=observe --profile=repair -- a", "--set mode=observe --profile repair --name a -- a"),
        ("--config c.toml --name copied -- a", "--config c.toml --name a -- a"),
        ("--config c.toml files", "--config c.toml files"),
        (f"{URL} --header X:1", f"{URL} --header X:1"),
        ("--profile claude -- a", f"--profile {CLIENTS['cursor'].profile} --name a -- a"),
        ("--profile claude --name a -- a", "--profile claude --name a -- a"),
    ],
)
def test_the_path_is_mended_whatever_the_options(cli, before, after):
    path = cursor(a={"command": "/gone/mcp-media-gateway", "args": ["run", *before.split()]})
    assert "  updated  " in cli("wrap cursor")
    assert words(entries("cursor", path)["a"]) == [*launcher.find(), "run", *after.split()]
    assert "Nothing to change" in cli("wrap cursor")


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("opencode", '{"mcp": {"servers": {"a": {"type": "local", "command": ["x"]}}}}'),
        ("opencode", '{"mcp": {"servers": {"type": "local", "command": ["x"]}}}'),
        ("cline", '{"mcpServers": {"a": {"transport": {"type": "stdio", "command": "x"}}}}'),
    ],
)
def test_nested_entries(cli, client, text):
    path = install(client, text)
    report = cli(f"wrap {client}")
    assert report.count("  wrapped  ") == 1 and "skipped" not in report
    cli(f"unwrap {client}")
    assert path.read_text() == text


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "uvx", "args": ["mcp-media-gateway@1.0", "run", "--", "a"]},
        {"command": "npx -y server"},
        {"command": "python", "env": {"PYTHONHOME": "/opt/python"}},
        {"command": "a", "args": "-y"},
        {"command": ["a"]},
        {},
    ],
)
def test_an_entry_that_would_break_is_skipped(cli, entry):
    path = cursor(a=entry)
    assert "  skipped  " in cli("wrap cursor")
    assert "Nothing to change" in cli("unwrap cursor")
    assert entries("cursor", path) == {"a": entry}


@pytest.mark.parametrize(
    ("client", "data"),
    [
        ("cursor", b'{"mcpServers": {\n"a": {"command": "a"}\n"b": {"command": "s3cret"}}}'),
        ("cursor", b'{\n\n"caf\xe9": 1}'),
        ("codex", b'[mcp_servers.a]\ncommand = "a"\nargs = [s3cret]\n'),
    ],
)
def test_an_unreadable_file_is_left_alone_and_its_line_named(cli, client, data):
    path = install(client)
    path.write_bytes(data)
    assert "line 3" in cli(f"wrap {client}", status=2)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [data]


def test_a_missing_or_empty_file(cli):
    assert "--file" in cli("wrap cursor", status=2)
    install("cursor", "")
    assert "no servers under mcpServers" in cli("wrap cursor")


@posix
def test_a_link_and_the_mode_survive(cli, tmp_path):
    path = install("codex")
    target = path.rename(tmp_path / "dotfiles.toml")
    target.chmod(0o640)
    path.symlink_to(target)
    cli("wrap codex")
    assert path.is_symlink() and "--profile" in target.read_text()
    [backup] = saved(path)
    assert [file.stat().st_mode & 0o777 for file in (path, backup, backup.parent)] == [0o640, 0o600, 0o700]


def test_a_write_that_cannot_finish_leaves_everything_as_it_was(monkeypatch):
    path = install("cursor")
    stale = text_file.TextFile(path)
    path.write_text("{}")
    with pytest.raises(UsageError, match="another program"):
        stale.replace("new")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space"):
        text_file.TextFile(path).replace("new")
    assert [file.read_text() for file in path.parent.iterdir()] == ["{}"]


def test_a_temporary_copy_is_never_written_into_a_file(tmp_path, monkeypatch):
    name = "mcp-media-gateway" + ".exe" * (os.name == "nt")
    temporary, lasting = (tmp_path / folder / "bin" for folder in ("uv/archive-v0/abc", "local"))
    for folder in (temporary, lasting):
        folder.mkdir(parents=True)
        (folder / name).touch(0o755)
    monkeypatch.setattr(sys, "prefix", str(temporary.parent))
    monkeypatch.setenv("PATH", f"{temporary}{os.pathsep}{lasting}")
    assert launcher.find() == [str(lasting / name)]
    monkeypatch.setenv("PATH", str(temporary))
    with pytest.raises(UsageError, match="uv tool install"):
        launcher.find()


SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": []},
        "tools/call": {"content": [{"type": "image", "mimeType": "image/png", "data": sys.argv[1]}]},
    }.get(request["method"])
    if result:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.mark.parametrize("client", ["claude-desktop", "codex", "opencode"])
def test_the_wrapped_entry_starts_and_repairs_with_a_bare_path(cli, client, home, tmp_path):
    Image.new("RGB", (64, 64)).save(picture := io.BytesIO(), "JPEG")
    jpeg = base64.b64encode(picture.getvalue()).decode()
    table, command, args = map(
        json.dumps, (CLIENTS[client].tables[0][0], sys.executable, ["-c", SERVER, jpeg])
    )
    as_json = f'{{{table}: {{"s": {json.dumps(starting(client, sys.executable, "-c", SERVER, jpeg))}}}}}'
    path = install(
        client, f"[{table}.s]\ncommand = {command}\nargs = {args}" if client == "codex" else as_json
    )
    cli(f"wrap {client}")

    entry = entries(client, path)["s"]
    environment = {
        name: os.environ[name] for name in ("HOME", "USERPROFILE", "SYSTEMROOT") if name in os.environ
    }
    with subprocess.Popen(
        words(entry),
        env=environment | {"PATH": str(tmp_path / "nothing")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["result"] if "id" in message else None

        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "c", "version": "1"},
        }
        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        result = send(id=2, method="tools/call", params={"name": "picture"})
    assert result["content"] == [{"type": "image", "mimeType": "image/jpeg", "data": jpeg}]
