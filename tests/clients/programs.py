"""The clients: how each is configured and started, and how its model searches a file that it saved."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tomlkit

from tests.clients.apis import ANTHROPIC, GEMINI, OPENAI, Api, Call

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
GATEWAY = os.fspath(Path(sys.executable).with_name("mcp-media-gateway"))
KEY = "not-a-real-key"


@dataclass
class Launch:
    command: list[str]
    environment: dict[str, str]
    config_file: str
    config: dict

    def write_config(self, home):
        (file := home / self.config_file).parent.mkdir(parents=True, exist_ok=True)
        file.write_text((tomlkit if file.suffix == ".toml" else json).dumps(self.config))
        return file


def claude_code(url, servers):
    allowed = ",".join(f"mcp__{name}" for name in servers)
    environment = {
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",
        "ENABLE_TOOL_SEARCH": "false",
    }
    command = ["claude", "--print", "Begin.", "--permission-mode", "default", "--allowedTools", allowed]
    return Launch(command, environment, ".claude.json", {"mcpServers": servers})


def codex(url, servers, **settings):
    provider = {"name": "scripted", "base_url": f"{url}/v1", "env_key": "KEY", "wire_api": "responses"}
    entries = {name: entry | {"required": True, "startup_timeout_sec": 60} for name, entry in servers.items()}
    if "files" in entries:  # the only server that writes: the others' tools must pass as read-only
        entries["files"]["default_tools_approval_mode"] = "approve"
    config = settings | {
        "model_provider": "scripted",
        "check_for_update_on_startup": False,
        "model_providers": {"scripted": provider},
        "analytics": {"enabled": False},
        "features": {"plugins": False},
        "mcp_servers": entries,
    }
    return Launch(
        ["codex", "exec", "--skip-git-repo-check", "Begin."], {"KEY": KEY}, ".codex/config.toml", config
    )


def gemini(url, servers):
    config = {
        "general": {"enableAutoUpdate": False},
        "mcpServers": {name: entry | {"trust": True} for name, entry in servers.items()},
        "model": {"name": "gemini-3-pro-preview", "disableLoopDetection": True},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    }
    environment = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_NO_RELAUNCH": "true"}
    command = ["gemini", "--approval-mode", "auto_edit", "--prompt", "Begin."]  # or it hides any write_file
    return Launch(command, environment, ".gemini/settings.json", config)


def opencode(url, servers):
    entries = {
        name: {"type": "local", "command": [entry["command"], *entry["args"]], "environment": entry["env"]}
        for name, entry in servers.items()
    }
    config = {
        "mcp": {name: entry | {"timeout": 60_000} for name, entry in entries.items()},
        "model": "anthropic/claude-sonnet-4-5",
        "provider": {"anthropic": {"options": {"apiKey": KEY, "baseURL": f"{url}/v1"}}},
        "snapshot": False,
    }
    downloads = ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH")
    environment = {f"OPENCODE_DISABLE_{each}": "1" for each in downloads} | {"npm_config_offline": "true"}
    command = ["opencode", "run", "--pure", "--title", "Cases", "Begin."]
    return Launch(command, environment, ".config/opencode/opencode.json", config)


def framework(name, url, servers):
    command = [f"{TOOLS}/frameworks/bin/python", "-P", f"{HERE}/frameworks.py", name]
    return Launch(command, {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1"}, "servers.json", servers)


def search_in_claude_code(path, word):
    if path.endswith(".pdf"):
        return Call("Read", {"file_path": path})
    return Call("Bash", {"command": f"grep -oE '{word}[a-zA-Z, ]+' {path}"})


def search_in_gemini(path, word):
    folder, name = os.path.split(path)
    return Call("grep_search", {"pattern": word, "dir_path": folder, "include_pattern": name})


def search_in_opencode(path, word):
    folder, name = os.path.split(path)
    return Call("grep", {"pattern": word, "path": folder, "include": name})


@dataclass(frozen=True)
class Client:
    title: str
    package: str
    api: Api
    launch: Callable
    tool_prefix: str = ""
    wrap: str | None = None  # its name for `wrap`
    profile: str | None = None  # of an entry that was written by hand, or by the first release's `wrap`
    settings: tuple[str, ...] = ()
    search: Callable | None = None
    uses_scripts: bool = False


CODEX = {
    "package": "@openai/codex",
    "api": OPENAI,
    "tool_prefix": "mcp__{}__",
    "wrap": "codex",
    "profile": "openai",
}
# Unlike Codex, they fail on audio and cut no text, and one drops the pictures of an error.
FOR_FRAMEWORKS = (
    "content.link_types=audio/*",
    "images.in_errors=false",
    "limits.text_bytes=100000",
    "limits.data_bytes=0",
)

CLIENTS = {
    "claude-code": Client(
        "Claude Code",
        "@anthropic-ai/claude-code",
        ANTHROPIC,
        claude_code,
        "mcp__{}__",
        wrap="claude-code",
        profile="claude",
        search=search_in_claude_code,
    ),
    "codex": Client("Codex, gpt-5.5", launch=partial(codex, model="gpt-5.5"), **CODEX),
    "codex-code": Client("Codex, code mode", launch=codex, uses_scripts=True, **CODEX),
    "gemini": Client(
        "Gemini CLI",
        "@google/gemini-cli",
        GEMINI,
        gemini,
        "mcp_{}_",
        wrap="gemini",
        profile="gemini",
        search=search_in_gemini,
    ),
    "opencode": Client(
        "opencode", "opencode-ai", ANTHROPIC, opencode, "{}_", wrap="opencode", search=search_in_opencode
    ),
} | {
    title.lower(): Client(
        title, package, OPENAI, partial(framework, title.lower()), profile="openai", settings=FOR_FRAMEWORKS
    )
    for title, package in (
        ("openai-agents", "openai-agents"),
        ("pydantic-ai", "pydantic-ai-slim"),
        ("LangChain", "langchain"),
    )
}
