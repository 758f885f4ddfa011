"""Each client's files, keys and profile. docs/clients.md gives the sources."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mcp_media_gateway.client_files import entries
from mcp_media_gateway.client_files.document import Document, Key
from mcp_media_gateway.client_files.jsonc import JsonDocument
from mcp_media_gateway.client_files.text_file import TextFile
from mcp_media_gateway.client_files.toml import TomlDocument


class KnownClient(NamedTuple):
    title: str
    profile: str
    files: Callable[[], list[Path]]
    """Where the user's own file may be."""
    project_file: str | None = None
    tables: tuple[Key, ...] = (("mcpServers",),)
    """Where the servers are in it. A * stands for every key."""
    parse: Callable[[str, str], Document] = JsonDocument
    overwrites: bool = False
    """Whether the running client writes its own copy over the file."""
    one_array: bool = False
    """Whether an entry has its program and arguments in `command`, and its variables in `environment`."""
    filters_variables: bool = False
    """Whether a server inherits only a few basic variables, and those that its entry lists."""

    def servers_in(self, path: Path) -> list[entries.Entry]:
        return entries.find(self.parse(str(path), TextFile(path).text).value, self.tables)


def _folder(variable: str, default: str = "") -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _applications() -> Path:
    if sys.platform == "win32":
        return _folder("APPDATA", "AppData/Roaming")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    return _folder("XDG_CONFIG_HOME", ".config")


def _claude_desktop() -> list[Path]:
    folders = [_applications()]
    if sys.platform == "win32":  # The Store build sees a private copy of %APPDATA%.
        folders += sorted(
            _folder("LOCALAPPDATA", "AppData/Local").glob("Packages/Claude_*/LocalCache/Roaming")
        )
    return [folder / "Claude/claude_desktop_config.json" for folder in folders]


def _copilot() -> list[Path]:
    return [_folder("COPILOT_HOME", ".copilot") / "mcp-config.json"]


def _cline() -> list[Path]:
    if named := os.environ.get("CLINE_MCP_SETTINGS_PATH"):
        return [Path(named)]
    data = os.environ.get("CLINE_DATA_DIR") or _folder("CLINE_DIR", ".cline") / "data"
    return [Path(data, "settings/cline_mcp_settings.json")]


def _windsurf() -> list[Path]:
    """The editor is now called Devin Desktop, and shares a folder with Devin's command line."""
    devin = (Path.home() / ".config" if sys.platform == "darwin" else _applications()) / "devin"
    return [
        Path.home() / ".codeium/windsurf/mcp_config.json",
        devin / "mcp_config.json",
        devin / "config.json",
    ]


def _zed() -> list[Path]:
    folder = Path.home() / ".config" if sys.platform == "darwin" else _applications()
    return [folder / ("Zed" if sys.platform == "win32" else "zed") / "settings.json"]


def _opencode() -> list[Path]:
    folder = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    files = [folder / name for name in ("opencode.json", "opencode.jsonc", "config.json")]
    if more := os.environ.get("OPENCODE_CONFIG_DIR"):
        files += [Path(more, name) for name in ("opencode.json", "opencode.jsonc")]
    return [*files, Path(named)] if (named := os.environ.get("OPENCODE_CONFIG")) else files


def _at_home(*places: str) -> Callable[[], list[Path]]:
    return lambda: [Path.home() / place for place in places]


# For clients that let the user pick the model: it has the tightest limits, and relies on no client's quirk.
_ANY_MODEL = "generic"

CLIENTS = {
    "claude-desktop": KnownClient("Claude Desktop", "claude-desktop", _claude_desktop, overwrites=True),
    "claude-code": KnownClient(
        "Claude Code",
        "claude",
        lambda: [_folder("CLAUDE_CONFIG_DIR") / ".claude.json"],
        ".mcp.json",
        (("mcpServers",), ("projects", "*", "mcpServers")),
    ),
    "codex": KnownClient(
        "Codex",
        "openai",
        lambda: [_folder("CODEX_HOME", ".codex") / "config.toml"],
        ".codex/config.toml",
        (("mcp_servers",),),
        TomlDocument,
        filters_variables=True,
    ),
    "gemini": KnownClient(
        "Gemini CLI",
        "gemini",
        lambda: [_folder("GEMINI_CLI_HOME") / ".gemini/settings.json"],
        ".gemini/settings.json",
    ),
    "opencode": KnownClient(
        "opencode", "opencode", _opencode, "opencode.json", (("mcp",), ("mcp", "servers")), one_array=True
    ),
    "cursor": KnownClient("Cursor", _ANY_MODEL, _at_home(".cursor/mcp.json"), ".cursor/mcp.json"),
    "copilot": KnownClient("Copilot", _ANY_MODEL, _copilot, ".mcp.json"),
    "vscode": KnownClient(
        "VS Code",
        _ANY_MODEL,
        lambda: [_applications() / "Code/User/mcp.json", *_copilot()],
        ".vscode/mcp.json",
        (("servers",), ("mcpServers",)),
    ),
    "windsurf": KnownClient("Windsurf", _ANY_MODEL, _windsurf, ".devin/mcp_config.json"),
    "cline": KnownClient("Cline", _ANY_MODEL, _cline),
    "kiro": KnownClient("Kiro", _ANY_MODEL, _at_home(".kiro/settings/mcp.json"), ".kiro/settings/mcp.json"),
    "lm-studio": KnownClient(
        "LM Studio", "local", _at_home(".lmstudio/mcp.json", ".cache/lm-studio/mcp.json")
    ),
    "zed": KnownClient("Zed", _ANY_MODEL, _zed, ".zed/settings.json", (("context_servers",),)),
}

# Each of these profiles relies on what one client does with a result.
MADE_FOR = {CLIENTS[name].profile: CLIENTS[name] for name in ("claude-code", "codex", "gemini", "opencode")}


def files_found() -> list[tuple[str, Path]]:
    """Each client's name with each file of its that exists. A shared file counts for its first client."""
    found: dict[str, tuple[str, Path]] = {}
    for name, client in CLIENTS.items():
        for path in filter(os.path.lexists, client.files()):
            found.setdefault(os.path.realpath(path), (name, path))
    return list(found.values())


def project_files_found() -> list[tuple[str, Path]]:
    """The same for the project in the current folder, without files that are also the user's own."""
    seen = {os.path.realpath(path) for _, path in files_found()}
    found = []
    for name, client in CLIENTS.items():
        if (file := client.project_file) and os.path.isfile(file) and os.path.realpath(file) not in seen:
            seen.add(os.path.realpath(file))
            found.append((name, Path(file).absolute()))
    return found
