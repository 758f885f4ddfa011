"""Every client at once: `wrap --all`, `status` and `unwrap --all`. Also `wrap --set`, and `store`."""

import json
import sys
from pathlib import Path

import anyio
import pytest

from mcp_media_gateway import config
from mcp_media_gateway.cli import arguments, features
from mcp_media_gateway.client_files.known_clients import CLIENTS, MADE_FOR
from mcp_media_gateway.config import settings
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.store import open_store
from tests.cli.client_files import FILES, cursor, entries, install, words

pytestmark = pytest.mark.usefixtures("home")


def states(cli) -> dict[tuple[str, str], dict]:
    clients = json.loads(cli("status --json"))["clients"]
    return {(client["client"], server["name"]): server for client in clients for server in client["servers"]}


def loaded(entry: dict) -> config.Server:
    """The server that this entry's gateway stands in for."""
    line = words(entry)
    return config.load(arguments.parse(line[line.index("run") :])).only_server()


def test_every_clients_file_comes_back_byte_for_byte(cli, monkeypatch):
    monkeypatch.setattr("mcp_media_gateway.client_files.health.find_program", lambda program, *_: program)
    paths = {client: install(client) for client in CLIENTS}
    assert {server["state"] for server in states(cli).values()} == {"unwrapped", "skipped"}
    assert cli("wrap --all").count("  wrapped  ") == 2 * len(CLIENTS)
    for client, path in paths.items():
        server = loaded(entries(client, path)["files"])
        assert (server.name, server.policy.profile) == ("files", CLIENTS[client].profile)
        assert MADE_FOR.get(server.policy.profile, CLIENTS[client]) is CLIENTS[client]
    found = states(cli)
    assert all(found[client, "files"]["state"] == "wrapped" for client in CLIENTS)
    assert found["zed", "remote"]["mend"] == "mcp-media-gateway wrap zed --remote"
    assert cli("unwrap --all").count("  unwrapped  ") == 2 * len(CLIENTS)
    assert {client: path.read_bytes().decode() for client, path in paths.items()} == FILES


def test_remote_servers_of_every_client_come_back_too(cli, monkeypatch):
    monkeypatch.setattr("mcp_media_gateway.client_files.admission.admit", lambda *_: [])
    paths = {client: install(client) for client in CLIENTS}
    assert cli("wrap --all --remote").count("remote (remote server, profile") == len(CLIENTS) - 2
    assert states(cli)["kiro", "remote"]["state"] == "wrapped"
    cli("unwrap --all")
    assert {client: path.read_bytes().decode() for client, path in paths.items()} == FILES


def test_one_unreadable_file_does_not_hold_up_the_others(cli):
    install("cursor", '{"mcpServers": s3cret}')
    path = install("zed")
    assert "mcp.json: not valid JSON at line 1" in cli("wrap --all", status=2)
    assert "--name" in words(entries("zed", path)["files"])
    assert "unreadable not valid JSON at line 1" in cli("status")


def test_with_no_client(cli):
    assert "No client's file" in cli("wrap --all")
    assert "No client's file" in cli("status")


@pytest.mark.parametrize(
    ("gateway", "detail"),
    [
        (["/gone/mcp-media-gateway"], "no longer at /gone"),
        ([sys.executable, "-P", "-m", "gateway"], "does not start"),
    ],
)
def test_a_broken_entry_comes_with_the_command_that_mends_it(cli, gateway, detail):
    program, *args = [*gateway, "run", "--profile", "repair", "--set", "mode=observe", "--", sys.executable]
    cursor(a={"command": program, "args": args}, left={"command": "b"})
    broken = states(cli)["cursor", "a"]
    assert broken["state"] == "broken" and detail in broken["detail"]
    assert broken["mend"] in cli("status")
    cli(broken["mend"].removeprefix("mcp-media-gateway"))
    assert [server["state"] for server in states(cli).values()] == ["wrapped", "unwrapped"]


def test_a_server_whose_program_is_missing_is_broken(cli, tmp_path):
    python = Path(sys.executable)
    cursor(
        gone={"command": str(tmp_path / "gone"), "env": {"PATH": "${PATH}"}},
        unknown={"command": "no-such-program"},
        off_its_path={"command": python.name, "env": {"PATH": str(tmp_path)}},
        on_its_path={"command": python.name, "env": {"PATH": str(python.parent)}},
        placeholder={"command": "${workspaceFolder}"},
        relative={"command": "./server"},
    )
    cli("wrap cursor")
    found = states(cli)
    assert [server["state"] for server in found.values()] == ["broken"] * 3 + ["wrapped"] * 3
    assert "no-such-program is not found" in found["cursor", "unknown"]["detail"]


def test_status_shows_the_projects_file_once_and_how_to_wrap_it(cli):
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"a": {"command": sys.executable}}}))
    [(key, server)] = states(cli).items()
    assert (key, server["state"]) == (("claude-code", "a"), "unwrapped")
    cli(server["mend"].removeprefix("mcp-media-gateway").replace("\\", "/"))
    assert states(cli)[key]["state"] == "wrapped"


@pytest.mark.skipif(sys.platform == "win32", reason="its program is a shell script")
def test_status_runs_nothing_that_a_project_names(cli, tmp_path):
    (program := tmp_path / "mcp-media-gateway").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o700)
    entry = {"command": str(program), "args": ["run", "--", sys.executable]}
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"a": entry}}))
    cli("status")
    assert not Path("ran").exists()
    cursor(a=entry)
    cli("status")
    assert Path("ran").exists()


def test_a_name_stays_text(cli):
    path = cursor(**{"-\x1b[2J ${KEY}\n": {"command": "a"}})
    assert "\x1b" not in cli("wrap cursor") + cli("status")
    assert [loaded(entry).name for entry in entries("cursor", path).values()] == ["2J-KEY"]


def test_status_names_what_is_missing(cli, monkeypatch):
    monkeypatch.setitem(features.FEATURES, "heic", features.Feature("photos", ("no_such.module",), True))
    assert "missing    heic: photos (install mcp-media-gateway[heic])" in cli("status")
    assert json.loads(cli("status --json"))["features"]["pdf"]["available"]


def test_settings_are_checked_and_replace_their_own_kind(cli):
    path = cursor(a={"command": "a"})
    assert "did you mean images.max_edge?" in cli("wrap cursor --set images.max_egde=1", status=2)
    assert "does not write" in cli("wrap cursor --set headers.Key=s3cret", status=2)
    assert "made for Codex" in cli("wrap --all --profile openai", status=2)
    cli("wrap cursor --set images.max_edge=1000 --set images.formats=image/png,image/gif")
    cli("wrap cursor --set images.max_edge=900")
    assert "Nothing to change" in cli("wrap cursor")
    entry = entries("cursor", path)["a"]
    images = loaded(entry).policy.images
    assert (images.max_edge, images.formats, words(entry).count("--set")) == (
        900,
        ("image/png", "image/gif"),
        2,
    )


@pytest.mark.parametrize("setting", ["files.folders=docs", """'files={folders=["docs"]}'"""])
def test_folders_are_granted_to_one_server_at_a_time(cli, setting):
    path = cursor(a={"command": "a"}, b={"command": "b"})
    before = path.read_bytes()
    assert "for one server" in cli(f"wrap --all --only a --set {setting}", status=2)
    assert "would go to a, b" in cli(f"wrap cursor --set {setting}", status=2)
    assert path.read_bytes() == before
    cli(f"wrap cursor --only a --set {setting}")
    [written] = [word for word in words(entries("cursor", path)["a"]) if word.startswith("files.")]
    assert json.loads(written.partition("=")[2]) == [str(Path("docs").absolute())]


@pytest.mark.parametrize(
    ("top", "flags"), [('files.folders = ["d"]', []), ("", ["--set", "files.folders=d"])]
)
def test_folders_are_refused_at_the_top_of_a_config_with_several_servers(top, flags):
    args = arguments.parse(["run", "--config", "c.toml", "a", *flags])
    Path("c.toml").write_text(one := f'{top}\n[servers.a]\ncommand = "a"\n')
    assert config.load(args).only_server().policy.files.folders
    Path("c.toml").write_text(f'{one}[servers.b]\ncommand = "b"\n')
    with pytest.raises(UsageError, match=r"set servers\.NAME\.files\.folders"):
        config.load(args)


@pytest.mark.parametrize("client", [client for client in CLIENTS if client != "codex"])
def test_a_wrapped_file_still_serves_as_a_config(cli, client):
    path = install(client)
    before = words(entries(client, path)["bare"])[0] if client != "claude-code" else "npx"
    cli(f"wrap {client}")
    name = "files" if client == "claude-code" else "bare"
    server = config.load(arguments.parse(["run", "--config", str(path), name])).only_server()
    assert (server.connection.command, server.policy.profile) == (before, CLIENTS[client].profile)


def test_the_speech_model_is_downloaded_once_and_a_failure_is_a_warning(cli, failing_downloads):
    asked = failing_downloads
    cursor(a={"command": "a"}, b={"command": "b"})
    speech = "--set speech.transcribe=true --set speech.model=some/model"
    cli("wrap cursor --profile repair")
    cli(f"wrap cursor {speech} --dry-run")
    assert asked == []
    assert "Warning: no network" in cli(f"wrap cursor {speech}")
    assert asked == ["some/model"]
    cli("wrap cursor --set speech.model=.")
    assert asked == ["some/model"]


def test_store_lists_and_clears_objects_and_nothing_else(cli, tmp_path):
    store = open_store(settings.Store(url=str(tmp_path / "s")))

    async def fill():
        await store.shared_secret()
        return await store.put(b"x" * 2000, "image/png", is_text=False, owner=None, source="0123456789abcdef")

    stored = anyio.run(fill)
    (tmp_path / "s/v1/notes.txt").write_text("mine")
    [listed] = json.loads(cli("store list --json --set store.url=s"))
    assert (listed["uri"], listed["type"], listed["bytes"]) == (stored.uri, "image/png", 2000)
    assert Path(listed["path"]).read_bytes() == b"x" * 2000
    assert "image/png, 2.0 kB, until" in cli("store list --set store.url=s")
    assert json.loads(cli("status --json --set store.url=s"))["store"]["objects"] == 1
    assert json.loads(cli("store clear --json --set store.url=s"))["objects"] == 1
    assert sorted(path.name for path in (tmp_path / "s").rglob("*") if path.is_file()) == [
        "notes.txt",
        "secret",
    ]
    assert cli("store list --set store.url=s") == "The store holds 0 objects, 0 bytes.\n"
