"""Properties of the text edit, over generated layouts."""

import json
import random
import tomllib

import pytest
import tomlkit

from mcp_media_gateway.client_files import entries as client_entries
from mcp_media_gateway.client_files import remote, wrapping
from mcp_media_gateway.client_files.known_clients import CLIENTS

LAUNCHERS = [["/opt/my tools/mcp-media-gateway"], ["C:\\Zoë\\python.exe", "-P", "-m", "gateway"]]
COMMANDS = ["npx", "C:\\Program Files\\x.exe", "/bin/é😀", "${HOME}/command", "a#b//c"]
WORDS = [
    "-y",
    "--",
    "",
    "a, b",
    "]",
    "[",
    "}",
    '"',
    "'",
    "// no",
    "/* no */",
    "# no",
    "\\",
    "\n",
    "args",
    "😀",
]
COMMENTS = ["plain", 'it\'s "quoted",', "], }", 'command = "x"', '"args": [', "'''"]


def servers(rng: random.Random) -> dict[str, dict]:
    result = {}
    for name in rng.sample(["a", "command", "args", "x.y", "é z", "*"], rng.randint(1, 4)):
        members = [("command", rng.choice(COMMANDS))]
        if rng.random() < 0.7:
            members.append(("args", rng.choices(WORDS, k=rng.choice([0, 0, 1, 3]))))
        if rng.random() < 0.5:
            members.append(("env", {"command": rng.choice(WORDS), "args": "1"}))
        if rng.random() < 0.3:
            members.append(("timeout", 1.5))
        rng.shuffle(members)
        result[name] = dict(members)
    return result


def as_json(rng: random.Random, value: object) -> str:
    def gap() -> str:
        comment = rng.choice(COMMENTS)
        return rng.choice(["", "", " ", " ", "\n  ", "\r\n\t", f" // {comment}\n", f"/* {comment} */"])

    def sequence(items: list[str]) -> str:
        body = ",".join(gap() + item + gap() for item in items)
        return body + rng.choice(["", ","] if items else [""]) + gap()

    if isinstance(value, dict):
        members = [f"{json.dumps(key)}{gap()}:{gap()}{as_json(rng, item)}" for key, item in value.items()]
        return f"{{{sequence(members)}}}"
    if isinstance(value, list):
        return f"[{sequence([as_json(rng, item) for item in value])}]"
    return json.dumps(value, ensure_ascii=rng.random() < 0.5)


def as_toml(rng: random.Random, entries: dict[str, dict]) -> str:
    newline = rng.choice(["\n", "\r\n"])

    def end() -> str:
        return rng.choice(["", " ", f" # {rng.choice(COMMENTS)}"]) + newline + rng.choice(["", "  ", newline])

    def key(name: str) -> str:
        return name if name.isascii() and name.isalpha() and rng.random() < 0.8 else f'"{name}"'

    def inline(value: object) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key(name)} = {inline(item)}" for name, item in value.items()) + " }"
        if isinstance(value, list):
            body = ",".join(rng.choice(["", " ", end()]) + inline(item) for item in value)
            return f"[{body}{rng.choice(['', ','] if value else [''])}{rng.choice(['', ' ', end()])}]"
        basic = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return basic
        literal = [] if {"'", "\n"} & set(value) else [f"'{value}'", f"'''{value}'''"]
        return rng.choice([basic, f'""{basic}""', *literal])

    def lines(table: dict, before: str = "") -> str:
        equals = rng.choice(["=", " = "])
        return "".join(f"{before}{key(name)}{equals}{inline(item)}{end()}" for name, item in table.items())

    style = rng.choice(["tables", "tables", "dotted", "inline"])
    if style == "tables":
        text = "".join(
            f"[ mcp_servers .{key(name)}]{end()}{lines(entry)}[[other]]{end()}at = 1979-05-27 07:32:00{end()}"
            if rng.random() < 0.3
            else f"[mcp_servers.{key(name)}]{end()}{lines(entry)}"
            for name, entry in entries.items()
        )
    elif style == "dotted":
        text = "".join(lines(entry, f"mcp_servers.{key(name)}.") for name, entry in entries.items())
    else:
        text = f"[mcp_servers]{end()}{lines(entries)}"
    return text.rstrip() if rng.random() < 0.3 else text


def as_opencode(entry: dict) -> dict:
    rest = {key: value for key, value in entry.items() if key != "args"}
    return rest | {"command": [entry["command"], *entry.get("args", [])]}


def generate(client: str, seed: int) -> tuple[dict[str, dict], str]:
    rng = random.Random(seed)
    entries = servers(rng)
    if client == "opencode":
        table = {name: as_opencode(entry) for name, entry in entries.items()}
        return entries, as_json(rng, {"mcp": table})
    return entries, as_toml(rng, entries) if client == "codex" else as_json(rng, {"mcpServers": entries})


def rewrite(client: str, text: str, decide: wrapping.Decide) -> str:
    return wrapping.rewrite(CLIENTS[client], "file", text, decide)[0]


def command_lines(client: str, text: str) -> dict[str, list[str] | None]:
    table = CLIENTS[client].parse("file", text).value[CLIENTS[client].tables[0][0]]
    return {name: client_entries.command_line(entry, client == "opencode") for name, entry in table.items()}


@pytest.mark.parametrize("client", ["cursor", "codex", "opencode"])
def test_any_layout_wraps_rewraps_and_comes_back_byte_for_byte(client):
    for seed in range(200):
        entries, text = generate(client, seed)
        first, second = (wrapping.Wrap(launcher, "claude") for launcher in LAUNCHERS)
        wrapped = rewrite(client, text, first)
        assert command_lines(client, wrapped) == {
            name: [
                *LAUNCHERS[0],
                "run",
                "--profile",
                "claude",
                "--name",
                {"é z": "é-z", "*": "server"}.get(name, name),
                "--",
                entry["command"],
                *entry.get("args", []),
            ]
            for name, entry in entries.items()
        }, seed
        assert rewrite(client, wrapped, first) == wrapped, seed
        assert rewrite(client, wrapped, second) == rewrite(client, text, second), seed
        assert rewrite(client, wrapped, wrapping.unwrap) == text, seed


@pytest.mark.parametrize("client", ["cursor", "codex"])
def test_unwrap_keeps_every_comment_after_the_file_was_laid_out_anew(client):
    for seed in range(400):
        rng = random.Random(seed)
        entries = servers(rng)
        words = ["run", "--profile", "claude", "--"]
        wrapped = {
            name: entry
            | {"command": LAUNCHERS[0][0], "args": [*words, entry["command"], *entry.get("args", [])]}
            for name, entry in entries.items()
        }
        text = as_toml(rng, wrapped) if client == "codex" else as_json(rng, {"mcpServers": wrapped})
        unwrapped = rewrite(client, text, wrapping.unwrap)
        assert command_lines(client, unwrapped) == {
            n: client_entries.command_line(e) for n, e in entries.items()
        }, seed
        assert unwrapped.count("plain") == text.count("plain"), seed


def remote_servers(rng: random.Random, client: str) -> dict[str, dict]:
    result = {}
    for name in rng.sample(["a", "url", "env", "x.y"], rng.randint(1, 3)):
        members = [("url" if client != "cursor" else rng.choice(remote.URL_KEYS), "https://x.test/?s3cret#'")]
        if rng.random() < 0.7:
            names = rng.sample(["Authorization", "X-Api-Key", "a_b", "url"], rng.randint(0, 3))
            headers = {header: f"s3cret {rng.choice(WORDS)}" for header in names}
            members.append(("http_headers" if client == "codex" else "headers", headers))
        if rng.random() < 0.5:
            kind = ("type", rng.choice(["http", "sse", "streamableHttp", "remote"]))
            members.append(("bearer_token_env_var", "TOKEN") if client == "codex" else kind)
        if rng.random() < 0.3:
            members.append(("timeout", 1.5))
        rng.shuffle(members)
        result[name] = dict(members)
    return result


@pytest.mark.parametrize("client", ["cursor", "codex", "opencode"])
def test_a_remote_entry_in_any_layout_keeps_its_secrets_and_comes_back_byte_for_byte(client):
    first, second = (
        wrapping.Wrap([path], admit=lambda *_: []) for path in ("/mcp-media-gateway", LAUNCHERS[0][0])
    )
    table = CLIENTS[client].tables[0][0]
    for seed in range(200):
        rng = random.Random(seed)
        entries = remote_servers(rng, client)
        text = as_toml(rng, entries) if client == "codex" else as_json(rng, {table: entries})
        wrapped = rewrite(client, text, first)
        for words in command_lines(client, wrapped).values():
            assert words[0] == "/mcp-media-gateway" and "s3cret" not in str(words), seed
        assert rewrite(client, wrapped, first) == wrapped, seed
        assert rewrite(client, wrapped, wrapping.unwrap) == text, seed
        assert rewrite(client, rewrite(client, wrapped, second), wrapping.unwrap) == text, seed

        # Clients write their files anew, in a layout and an order of their own.
        value = CLIENTS[client].parse("", wrapped).value
        resaved = (
            tomlkit.dumps(value, sort_keys=True) if client == "codex" else json.dumps(value, sort_keys=True)
        )
        back = CLIENTS[client].parse("", rewrite(client, resaved, wrapping.unwrap)).value[table]
        assert {name: {key: item for key, item in entry.items() if item} for name, entry in back.items()} == {
            name: {key: item for key, item in entry.items() if item} for name, entry in entries.items()
        }, seed


@pytest.mark.parametrize(
    "headers",
    [
        '[mcp_servers.a.http_headers]  # x\nX-Key = "k"\n',
        "[mcp_servers.a.http_headers]",
        "http_headers.'X-Key' = 'k'",
    ],
)
def test_headers_in_a_toml_table_of_their_own(headers):
    text = f'[mcp_servers.a]\nurl = "https://x.test"\n{headers}'
    wrapped = rewrite("codex", text, wrapping.Wrap(LAUNCHERS[0], admit=lambda *_: []))
    assert tomllib.loads(wrapped)["mcp_servers"]["a"].keys() == {"command", "args", "env", "env_vars"}
    assert rewrite("codex", wrapped, wrapping.unwrap) == text


def test_the_generated_toml_means_what_it_should():
    for seed in range(50):
        entries, text = generate("codex", seed)
        assert tomllib.loads(text)["mcp_servers"] == entries
