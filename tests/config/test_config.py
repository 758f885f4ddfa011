"""Settings from a TOML file, flags and the environment."""

import os
import shlex
from pathlib import Path

import pytest

from mcp_media_gateway.cli.arguments import parse
from mcp_media_gateway.config import Config, load
from mcp_media_gateway.config.settings import Connection, OAuth, Policy
from mcp_media_gateway.errors import UsageError

ROOT = Path(__file__).parents[2]
URL = "https://example.com/mcp"


@pytest.fixture(autouse=True)
def home(empty_home, monkeypatch):
    for name in [name for name in os.environ if name.startswith("MCP_MEDIA_GATEWAY_")]:
        monkeypatch.delenv(name)
    return empty_home


@pytest.fixture
def variables(monkeypatch):
    def set_all(prefix="", **values):
        for name, value in values.items():
            monkeypatch.setenv(prefix + name, value)

    return set_all


@pytest.fixture
def settings(variables):
    return lambda **values: variables("MCP_MEDIA_GATEWAY_", **values)


def configure(flags: str = "", text: str | None = None, path: str = "c.toml") -> Config:
    if text is not None:
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(text.encode())
    return load(parse(["serve", *(["--config", path] if text is not None else []), *shlex.split(flags)]))


def refusal(flags: str = "", text: str | None = None, path: str = "c.toml") -> str:
    with pytest.raises(UsageError) as caught:
        configure(flags, text, path)
    assert "\n" not in str(caught.value)
    assert "s3cret" not in str(caught.value)
    return str(caught.value)


def test_a_command_alone_gets_the_defaults_and_is_never_expanded():
    Path("config.toml").write_text("not read")
    server = configure("-- /opt/bin/tool.exe '${HOME}' ~ --set x --").only_server()
    assert server.name == "tool"
    assert server.connection == Connection("/opt/bin/tool.exe", ("${HOME}", "~", "--set", "x", "--"))
    assert server.policies == (Policy(),)
    assert server.policy_for("any") is server.policy


def test_a_url_takes_connection_settings_and_a_name_without_its_secrets():
    server = configure(
        "https://me:s3cret@example.com:8443/s3cret?key=s3cret --set transport=sse --set oauth.grant=browser "
        "--set headers.x-key=old --header 'X-Key:  a: b '"
    ).only_server()
    assert server.name == "example.com"
    assert server.connection.headers == {"X-Key": "a: b"}
    assert (server.connection.transport, server.connection.oauth) == ("sse", OAuth())


LAYERS = """
profile = "gemini"
images = { max_edge = 1, max_bytes = 1, max_tiles = 1 }
[servers.a]
command = "a"
profile = "openai"
images = { max_edge = 2, max_bytes = 2 }
[servers.a.tools.shot]
images.max_edge = 3
[servers.a.tools."s*"]
images = { max_edge = 4, max_tiles = 4 }
[servers.b]
command = "b"
"""


def test_each_table_wins_over_the_one_outside_it():
    config = configure("", LAYERS)
    a, b = config.servers.values()

    def sizes(policy):
        return policy.images.max_edge, policy.images.max_bytes, policy.images.max_tiles

    assert sizes(config.policy) == sizes(b.policy) == (1, 1, 1)
    assert sizes(a.policy_for(None)) == sizes(a.policy_for("other")) == (2, 2, 1)
    assert sizes(a.policy_for("scan")) == (4, 2, 4)
    assert sizes(a.policy_for("shot")) == (3, 2, 4)
    assert [sizes(policy) for policy in a.policies] == [(2, 2, 1), (3, 2, 1), (4, 2, 4)]
    assert (a.policy.profile, b.policy.profile) == ("openai", "gemini")
    assert "image/gif" in a.policy.images.formats, "only one profile applies"


def test_the_environment_is_above_the_file_and_below_flags(settings):
    settings(PROFILE="claude", IMAGES__MAX_EDGE="5", IMAGES__MAX_BYTES="5", HTTP__PORT="5")
    config = configure("a --set images.max_edge=6 --port 6", LAYERS)
    policy = config.only_server().policy_for("shot")
    assert (policy.profile, policy.images.max_edge, policy.images.max_bytes) == ("claude", 6, 5)
    assert config.http.port == 6
    assert (
        configure("a --profile repair --set profile=gemini", LAYERS).only_server().policy.profile == "repair"
    )


def test_set_reaches_one_server_or_tool_and_can_add_a_server():
    flags = "--set servers.b.mode=observe --set servers.c.command=c "
    flags += """--set 'servers.a.tools."x.y".mode=observe'"""
    a, b, c = configure(flags, LAYERS).servers.values()
    assert (a.policy.mode, a.policy_for("x.y").mode, b.policy.mode) == ("enforce", "observe", "observe")
    assert c.connection.command == "c"


def test_a_target_replaces_the_files_servers_but_keeps_its_settings():
    server = configure("-- a", LAYERS).only_server()
    assert (server.policy.profile, server.policy.images.max_edge) == ("gemini", 1)


def test_a_keyword_may_be_in_any_letter_case():
    policy = configure("-- server", 'profile = "Claude"\nmode = "OBSERVE"').only_server().policy
    assert (policy.profile, policy.mode, policy.images.max_edge) == ("claude", "observe", 2000)


def test_only_server_names_the_choices():
    with pytest.raises(UsageError, match="a, b"):
        configure("", LAYERS).only_server()
    with pytest.raises(UsageError, match="-- COMMAND"):
        configure().only_server()


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("images.max_bytes=1_000", 1000),
        ("images.max_bytes=5e6", 5_000_000),
        ("images.keep_geometry=true", True),
        ("images.keep_geometry=auto", "auto"),
        ("limits.transcode_seconds=0.5", 0.5),
        ('links.style="text"', "text"),
        ("images.formats=IMAGE/JPG, image/png", ("image/jpeg", "image/png")),
        ('audio.formats=["audio/mp3", "audio/x-wav"]', ("audio/mpeg", "audio/wav")),
        ("content.link_types=Audio/*,*/*", ("audio/*", "*/*")),
        ("content.link_types=", ()),
    ],
)
def test_a_set_value_is_read_as_its_setting_needs(assignment, expected):
    section, name = assignment.partition("=")[0].split(".")
    policy = configure(f"--set {shlex.quote(assignment)}").policy
    assert getattr(getattr(policy, section), name) == expected


def test_the_environment_alone_is_enough(settings):
    settings(COMMAND="npx -y 'my server'", ARGS="--port,3", ENV__API_KEY="007", AUTH__TOKENS="007, abc==")
    settings(HTTP__HOST="0.0.0.0", LOG__TRACES="TRUE", STORE__URL="", CAPACITY__WORKERS="2")
    settings(PORT="tcp://10.0.0.1:80", SERVICE_HOST="10.0.0.1", SERVICE_PORT_HTTP="80", PORT_80_TCP_PORT="80")
    settings(METRICS_SERVICE_PORT="80", METRICS_PORT="tcp://10.0.0.1:80")
    config = configure()
    expected = Connection("npx", ("-y", "my server", "--port", "3"), {"API_KEY": "007"})
    assert config.only_server().connection == expected
    assert config.auth.tokens == ("007", "abc==")
    assert (config.http.host, config.http.port, config.log.traces) == ("0.0.0.0", 8080, True)
    assert (config.store.url, config.capacity.workers) == (None, 2)


def test_the_environment_names_a_file_a_url_and_a_server(settings):
    Path("c.toml").write_text(f'[servers.My-Files]\nurl = "{URL}"')
    settings(CONFIG="c.toml", SERVERS__MY_FILES__HEADERS__X_API_KEY="k")
    assert configure().servers["My-Files"].connection.headers == {"X-Api-Key": "k"}
    settings(URL="http://localhost:1/mcp")
    assert list(configure().servers) == ["localhost"]
    assert configure("My-Files").only_server().connection.url == URL
    assert configure("-- x").only_server().connection == Connection("x")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PORT", "9000", "did you mean MCP_MEDIA_GATEWAY_HTTP__PORT?"),
        ("AUTH_TOKENS", "s3cret", "did you mean MCP_MEDIA_GATEWAY_AUTH__TOKENS?"),
        ("AUTH__TOKENS", "", "is empty"),
        ("HTTP__PORT", "s3cret", "expected a whole number from 0 to 65535"),
        ("COMMAND", "x 's3cret", "no closing quotation"),
        ("URL", "s3cret.example.com", "expected a URL"),
    ],
)
def test_a_bad_variable_is_named(settings, name, value, message):
    settings(**{name: value})
    assert refusal().startswith(f"MCP_MEDIA_GATEWAY_{name}: ")
    assert message in refusal()


def test_variables_expand_once_into_any_type(variables):
    variables(PORT="9000", EMPTY="", TRICKY="${PORT}", MCP_MEDIA_GATEWAY_TOKEN="t")
    config = configure(
        "",
        """
        http.port = "${PORT}"
        auth.tokens = ["${MCP_MEDIA_GATEWAY_TOKEN}"]
        [servers.a]
        command = "a"
        args = ["${EMPTY}", "${EMPTY:-x}", "${UNSET:-}", "${TRICKY}", "$${PORT}", "$PORT", "p${env:PORT}", 3]
        """,
    )
    assert (config.http.port, config.auth.tokens) == (9000, ("t",))
    assert config.only_server().connection.args == ("", "x", "", "${PORT}", "${PORT}", "$PORT", "p9000", "3")


def test_only_the_servers_in_use_need_their_variables():
    text = 'servers.a.command = "a"\nservers.b = { url = "${UNSET}", headers.X = "${UNSET}" }\n'
    assert list(configure("a", text).servers) == ["a"]
    assert load(parse(["inspect", "x.png", "--config", "c.toml"])).servers == {}
    assert refusal("", text).startswith("c.toml: servers.b.url: variable UNSET is not set")
    assert "did you mean servers.c.command?" in refusal("a", text + 'servers.c.comand = "c"')


def test_folders_start_from_the_file_that_names_them(tmp_path, home):
    text = 'store.url = "media"\nservers.a = { command = "~/bin/a", cwd = ".." }'
    config = configure("", text, "etc/c.toml")
    connection = config.only_server().connection
    assert Path(config.store.url) == tmp_path / "etc/media"
    assert (Path(connection.cwd), Path(connection.command)) == (tmp_path, home / "bin/a")
    assert Path(configure("--set store.url=media", text, "etc/c.toml").store.url) == tmp_path / "media"
    assert Path(configure("--set store.url=~/media").store.url) == home / "media"


def test_a_speech_models_folder_is_found_like_any_other(tmp_path, home):
    Path("etc/models/base").mkdir(parents=True)

    def model(text):
        return configure("", f'speech.model = "{text}"', "etc/c.toml").policy.speech.model

    assert Path(model("models/base")) == Path(model("./models/base")) == tmp_path / "etc/models/base"
    assert Path(model("~/base")) == home / "base"
    assert model("owner/name") == "owner/name"


def test_a_limit_on_pixels_needs_the_store_under_the_repair_profile_too():
    assert configure("--profile repair --set images.max_pixels=100 -- a").needs_store


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[images]\nmax_egde = 1", "images.max_egde: unknown setting; did you mean images.max_edge?"),
        ("[images]\nmaxEdge = 1", "did you mean images.max_edge?"),
        ("[image]", "did you mean images?"),
        ("max_edge = 1", "did you mean images.max_edge?"),
        ('command = "x"', "did you mean servers.NAME.command?"),
        ('[store]\nprofile = "claude"', "did you mean profile at the top level?"),
        ("log.zzz = 1", "choose from format, level, traces"),
        ("images.max_edge = -1", "images.max_edge: expected a whole number from 0 up"),
        ("images.max_edge = 1.5", "expected a whole number"),
        ("images.max_edge = true", "expected a whole number"),
        ('images.max_bytes = "5 MB"', "in digits with no quotes or unit"),
        ("limits.transcode_seconds = nan", "expected a number"),
        ("capacity.workers = 0", "from 1 up"),
        ("images.transcode = 1", "expected true or false"),
        ('mode = "obsrve"', 'did you mean "observe"?'),
        ('profile = "cluade"', "did you mean claude?"),
        ("images = 1", "expected a table"),
        ('images.formats = ["image/avif"]', "must include one of"),
        ('images.formats = ["image/*"]', "not a MIME type"),
        ('audio.formats = ["image/png"]', "not a MIME type such as audio/mpeg"),
        ('content.link_types = ["audoi/*"]', "not a MIME type"),
        ('links.fetch_hosts = ["https://example.com"]', "no scheme or path"),
        ('store.url = "gs://s3cret"', "a folder or s3://"),
        ('auth.tokens = "s3cret"', "expected a list"),
        ('auth.tokens = ["s3cret x"]', "no spaces"),
        ('auth.tokens = [""]', "not empty"),
        ('auth.tokens = ["${s3cret"]', "expected ${VAR}"),
        ('auth.audience = "${A:-${B}}"', "expected ${VAR}"),
        ('auth = { tokens = ["s3cret"], none = true }', "cannot be combined"),
        ('auth.issuer = "x"', "add audience and jwks_url"),
        ("[servers.a]", "c.toml: servers.a: needs a command or a url"),
        ("[[servers]]", "servers: expected a table"),
        ('servers.".."  = { command = "a" }', "cannot name a server"),
        (f'servers.a = {{ command = "a", url = "{URL}" }}', "not both"),
        ('servers.a = { command = "a", args = "-y s3cret" }', "expected a list"),
        ('servers.a = { command = "a", forward_auth = true }', "forward_auth works only with a url"),
        ('servers.a = { command = "a", tools.t.profile = "claude" }', "tools.t.profile: unknown setting"),
        ('servers.a = { command = "a", tools."x*".mode = 1 }', "servers.a.tools.x*.mode: expected"),
        (f'servers.a = {{ url = "{URL}", headers.X = "a\\ns3cret" }}', "headers.X: a header's value"),
        ('\nx = "s3cret', "line 2"),
        ('servers.a.command = "C:\\Users\\me"', "single quotes"),
    ],
)
def test_a_mistake_in_a_file_gets_one_line_and_no_secret(text, message):
    assert message in refusal("", text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set s3cret", "--set: expected KEY=VALUE"),
        ("--set images.max_edge.x=1", "--set images.max_edge: expected a whole number"),
        ("--set auth.tokens=[s3cret", "not valid TOML"),
        ("--set servers.fils.mode=observe", "no such server"),
        ("--port 70000", "--port: expected"),
        ("--config absent.toml", "absent.toml: No such file"),
        ("example.com/mcp?key=s3cret", "a URL starts with http"),
        ("ws://example.com/s3cret", "expected a URL"),
        (f"{URL} --header 'Bearer s3cret'", "--header: expected 'Name: value'"),
        (f"{URL} --header 'Bearer s3cret: x'", "a header's name"),
        ("--header 'X: s3cret' -- x", "headers works only with a url"),
        (f"{URL} --set cwd=.", "cwd works only with a command"),
        (f"{URL} --set forward_auth=true --set auth.tokens=s3cret", "cannot be combined with auth.tokens"),
        (f"{URL} --set forward_auth=true --set oauth.grant=browser", "cannot be combined with oauth"),
        (f"{URL} --set oauth.grant=client_credentials --set oauth.client_secret=s3cret", "oauth.issuer and"),
    ],
)
def test_a_mistake_in_a_flag_gets_one_line_and_no_secret(flags, message):
    assert message in refusal(flags)


def test_a_connection_flag_needs_one_server():
    assert "name the server" in refusal("--set transport=sse", LAYERS)
    assert "did you mean a?" in refusal("A", LAYERS)


def test_a_child_inherits_everything_but_the_gateways_secrets(variables):
    secret = ["TOKEN", "BUCKET", "HEADER", "OAUTH", "IN_URL", "THEIRS", "AWS_SECRET_ACCESS_KEY"]
    secret += ["OTEL_EXPORTER_OTLP_HEADERS"]
    variables(**{name: name.lower() for name in [*secret, "MINE", "SHARED", "ORDINARY"]})
    variables(COPY="token", MCP_MEDIA_GATEWAY_MODE="observe")
    text = """
        auth.tokens = ["${TOKEN}"]
        store.url = "s3://${BUCKET}"
        log.traces = true
        servers.a = { command = "a", env = { KEY = "${MINE}", SHARED = "${SHARED}", AWS_REGION = "r" } }
        servers.b = { command = "b", env = { KEY = "${THEIRS}${SHARED}", DATA = "${HOME}:${PATH}" } }
        [servers.c]
        url = "https://example.com/${IN_URL}"
        headers.X = "${HEADER}"
        oauth.client_secret = "${OAUTH:-none}"
    """
    environment = configure("a", text).only_server().environment()
    assert environment.keys().isdisjoint([*secret, "COPY", "MCP_MEDIA_GATEWAY_MODE"])
    assert environment.keys() >= {"HOME", "PATH", "ORDINARY", "MINE", "SHARED", "AWS_REGION"}
    assert environment["KEY"] == "mine"
    assert configure("-- a", text).only_server().environment().keys().isdisjoint([*secret, "MINE"])
    assert configure("-- a").only_server().environment().keys() >= set(secret)


def test_the_shipped_file_loads():
    server = configure("", (ROOT / "config.toml").read_text()).only_server()
    assert (server.connection.command, server.connection.args) == ("mcp-media-gateway", ("demo", "--server"))
    assert server.policy.audio.transcode and server.policy.links.inline_bytes


CLIENT = """\ufeff// servers\r
{
  "inputs": [{"id": "key", "type": "promptString"}],
  "servers": {
    "local": {
      "type": "stdio", "command": "node", /* a // comment */ "autoApprove": [], "timeout": 60, "tools": ["*"],
      "args": ["${workspaceFolder}${/}s.js", "http://x/*y*/", ",]",],
      "env": {"KEY": "${env:KEY}", "PORT": 3000, "DEBUG": true, "GONE": null},
      "images": {"max_edge": 100}, "someNewKey": 1,
    },
    "io.github.me/remote": {"type": "streamable-http", "serverUrl": "https://example.com/mcp", "env": {},
                            "oauth": {"clientId": "me", "callbackPort": 1}},
    "asks": {"command": "a", "env": {"KEY": "${input:key}"}, "disabled": true},
    "off": {"httpUrl": "https://example.com/mcp", "enabled": false},
    "wrapped": {"command": "/bin/mcp-media-gateway", "args": ["run", "--profile", "gemini", "--", "x", "-y"]},
    "loop": {"command": "uvx", "args": ["mcp-media-gateway", "run", "--config", "mcp.json", "off"]},
  },
}"""


def test_a_clients_json_is_read_as_the_client_reads_it(tmp_path, variables):
    variables(KEY="k")
    local, remote, wrapped = configure("", CLIENT, ".vscode/mcp.json").servers.values()
    assert local.connection == Connection(
        "node", (str(tmp_path / "s.js"), "http://x/*y*/", ",]"), {"KEY": "k", "PORT": "3000", "DEBUG": "true"}
    )
    assert local.policy.images.max_edge == 100
    assert remote.name == "io.github.me/remote"
    assert remote.connection == Connection(url=URL, transport="http", oauth=OAuth(client_id="me"))
    assert (wrapped.connection, wrapped.policy.profile) == (Connection("x", ("-y",)), "gemini")
    assert configure("off", CLIENT, "mcp.json").only_server().connection.url == URL
    assert "servers.asks.env.KEY: only VS Code" in refusal("asks", CLIENT, "mcp.json")


def test_gemini_expands_bare_variables(variables):
    variables(KEY="k")
    text = '{"mcpServers": {"a": {"command": "a", "args": ["$KEY"]}}}'
    assert configure("", text, ".gemini/settings.json").only_server().connection.args == ("k",)
    assert configure("", text, "other.json").only_server().connection.args == ("$KEY",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mcpServers": {"a": {"command": "a", "arg": []}}}', "mcpServers.a.arg: unknown setting"),
        ('{"mcpServers": {"a": {"command": "a", "envFile": ".env"}}}', "mcpServers.a.envFile"),
        ('{"mcpServers": {"a": {"type": "ws", "url": "https://example.com"}}}', '"http" or "sse"'),
        ('{"mcpServers": {"a": []}}', "mcpServers.a: expected an object"),
        ('{"mcpservers": {}}', '"mcpServers" or "servers"'),
        ('{/*\n*/\n"a": "s3cret" "b": 1}', "line 3, column 15"),
        ('{"a": [,]}', "not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_in_a_clients_json(text, message):
    assert message in refusal("", text, "c.json")


def test_another_encoding_is_refused_with_the_fix():
    Path("c.toml").write_bytes('mode = "observe"'.encode("utf-16"))
    assert "save the file as UTF-8" in refusal("--config c.toml")
