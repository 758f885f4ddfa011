import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mcp_media_gateway import speech_model
from mcp_media_gateway.cli import main
from mcp_media_gateway.reports import checkup, requests
from mcp_media_gateway.telemetry import logs
from tests import documents, samples
from tests.harness import GATEWAY, Process, eventually, free_port, http_server, is_alive, scripted

SHOT = {"name": "shot", "inputSchema": {"type": "object"}}
# Answers each method as its file says, notes each request, and starts by saying something on stderr.
CANNED = """
import json, pathlib, sys
path = pathlib.Path(sys.argv[1])
answers = json.loads(path.read_text())
print(answers.get("stderr", ""), file=sys.stderr, flush=True)
print(answers.get("stdout", ""), flush=True)
for request in map(json.loads, sys.stdin):
    with path.with_suffix(".log").open("a") as log:
        print(request["method"], file=log)
    answer = answers.get(request["method"], {"error": {"code": -32601, "message": "Method not found"}})
    if answer == "exit":
        sys.exit(7)
    if answer and "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def canned(folder, *content, tools=(SHOT,), name="canned", **answers):
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
        "serverInfo": {"name": name, "version": "1"},
    }
    results = {"initialize": hello, "tools/list": {"tools": tools}, "tools/call": {"content": content}}
    usual = {method: {"result": result} for method, result in results.items()}
    (path := folder / "answers.json").write_text(json.dumps(usual | answers))
    return [sys.executable, "-S", "-c", CANNED, str(path)]


def configured(folder, **servers):
    entries = {
        name: each if isinstance(each, dict) else {"command": each[0], "args": each[1:]}
        for name, each in servers.items()
    }
    (path := folder / "servers.json").write_text(json.dumps({"mcpServers": entries}))
    return "--config", str(path)


@pytest.fixture
def check(capfd, tmp_path, monkeypatch):
    """The command's status and all that it printed. It runs in this process, which has the SDK loaded."""
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setattr(speech_model, "is_installed", lambda: False)  # or it would download a model
    # The command sets up logging for the whole process.
    monkeypatch.setattr(logs, "_settings", logs._settings)
    monkeypatch.setattr(logging.root, "handlers", [])

    def run(*words):
        with pytest.raises(SystemExit) as exit:
            main(["check", *map(str, words)])
        assert not list(tmp_path.glob("home/**/mcp-media-gateway"))
        return exit.value.code, "".join(capfd.readouterr())

    return run


@pytest.fixture
def report(check):
    def run(*words):
        status, output = check("--json", *words)
        found = json.loads(output)
        assert found["status"] == status
        return status, *found["servers"]

    return run


def outline(server):
    def name(block):
        return block and (block["label"] or block["kind"])

    return [(name(pair["before"]), [*map(name, pair["after"])]) for pair in server["call"]["pairs"]]


def test_without_call_it_calls_nothing(report, tmp_path):
    status, server = report("--profile", "claude-desktop", "--", *canned(tmp_path))

    assert (status, server["revision"], server["tools"], server["call"]) == (0, "2025-11-25", ["shot"], None)
    assert server["policy"]["images"]["max_edge"] == 2000
    assert "tools/call" not in (tmp_path / "answers.log").read_text()


def test_without_call_it_is_not_called_clean(check, tmp_path):
    """Nor is it a finding that the gateway amends the list of tools."""
    file = {"type": "string", "contentEncoding": "base64"}
    tool = {"name": "up", "inputSchema": {"type": "object", "properties": {"data": file}}}
    tools = [tool | {"outputSchema": {"type": "object"}}]
    status, output = check("--profile", "generic", "--", *canned(tmp_path, tools=tools))

    assert status == 0 and "no tool was called" in output
    assert "clean" not in output and "read_stored" not in output


def media_everywhere(folder):
    svg = samples.image(samples.SVG, "image/svg+xml")
    content = (samples.text("private words"), svg, samples.image(samples.JPEG))
    needs = {"name": "needs", "arguments": [{"name": "topic", "required": True}]}
    results = {
        "resources/list": {"resources": [{"uri": "file:///sample", "name": "sample"}]},
        "resources/read": {"contents": [samples.blob(samples.JPEG, "image/png")["resource"]]},
        "prompts/list": {"prompts": [{"name": "intro"}, needs]},
        "prompts/get": {"messages": [{"role": "user", "content": each} for each in content]},
    }
    return canned(folder, **{method: {"result": result} for method, result in results.items()})


def test_without_a_request_it_samples_resources_and_prompts(report, tmp_path):
    status, server = report("--", *media_everywhere(tmp_path))

    assert status == 0 and "private words" not in json.dumps(server)
    assert [(each["subject"], len(each["findings"])) for each in server["samples"]] == [
        ("file:///sample", 1),
        ("intro", 2),
    ]


def test_it_reads_resources_and_gets_prompts(report, tmp_path):
    status, server = report(
        "--read", "file:///sample", "--prompt", "intro", "--", *media_everywhere(tmp_path)
    )
    read, prompt = (answer["result"] for answer in server["answers"])

    assert (status, server["warnings"]) == (1, [])
    assert outline({"call": read}) == [("image/png", ["image/jpeg"])]
    assert outline({"call": prompt}) == [
        ("text", ["text"]),
        ("image/svg+xml", ["image/png", "text"]),
        ("image/png", ["image/jpeg"]),
    ]
    assert [(each["kind"], each["block"]) for each in read["changes"] + prompt["changes"]] == [
        ("relabel", 0),
        ("relabel", 2),
        ("convert_image", 1),
    ]


def test_every_call_is_made_with_the_arguments_after_it(report, tmp_path):
    calls = ("--call", "shot", "--args", '{"a": 1}', "--call", "shot", "--call", "shot", "--args", '{"b": 2}')
    echo = 'request["method"], file=log'
    *program, code, answers = canned(tmp_path, samples.text("ok"))
    code = code.replace(echo, 'request.get("params", {}).get("arguments", "-"), file=log')
    status, server = report(*calls, "--", *program, code, answers)

    assert (status, len(server["answers"])) == (0, 3)
    assert re.findall("{.*}", (tmp_path / "answers.log").read_text()) == ["{'a': 1}", "{}", "{'b': 2}"]
    assert report("--args", "{}", "--call", "shot", "--", *program, code, answers)[0] == 0


def test_each_change_stands_beside_its_block(check, tmp_path):
    content = (
        samples.blob(documents.pdf(["Rise early"]), "application/pdf"),
        samples.image(samples.PNG),
        samples.blob(samples.JPEG, "image/png"),
        samples.blob(documents.zipped({"inside.txt": "a"}), "application/zip"),
        samples.blob(samples.clip(), "video/mp4"),
        samples.audio(samples.WAV),
    )
    settings = ("--profile=generic", "--set=images.min_edge=0", "--set=speech.model=none")
    page = tmp_path / "page.html"
    status, output = check(*settings, "--call", "shot", "--html", page, "--", *canned(tmp_path, *content))
    _, pdf, png, jpeg, archive, video, sound = re.split(r" block \d ", " ".join(output.split()))

    assert status == 1
    assert "Rise early" in pdf and "text or listing was extracted" in pdf
    assert "unchanged" in png and "because" not in png
    assert "Relabelled, because" in jpeg and "to fix Set mimeType" in jpeg
    assert "inside.txt" in archive and video.count("image: image/") > 1 and "[speech]" in sound
    assert all(words in page.read_text() for words in ("Rise early", "inside.txt", "Set mimeType"))


@pytest.mark.parametrize(("is_gone", "options"), [(True, []), (False, []), (True, ["--set", "mode=observe"])])
def test_a_wrapped_entry_that_cannot_start_fails(report, tmp_path, is_gone, options):
    gateway = [str(tmp_path / "old/mcp-media-gateway")] if is_gone else GATEWAY
    entry = [*gateway, "run", "--profile", "claude", *options, "--", *canned(tmp_path)]
    status, server = report(*configured(tmp_path, files=entry))

    assert status == 3 * is_gone
    assert ("the gateway is no longer at" in (server["error"] or "")) == is_gone


def test_a_gateway_behind_check_keeps_no_history(report, tmp_path):
    inner = [*GATEWAY, "run", "--profile=repair", "--", *canned(tmp_path, samples.image(samples.JPEG))]
    _, server = report("--call", "shot", "--", *inner)

    assert outline(server) == [("image/jpeg", ["image/jpeg"])]
    assert not list(tmp_path.rglob("history*"))


@pytest.mark.parametrize(("profile", "wanted"), [("default", []), ("claude", ["some/model"])])
def test_it_downloads_the_speech_model_and_only_warns_of_a_failure(
    check, tmp_path, failing_downloads, profile, wanted
):
    asked = failing_downloads
    status, output = check("--profile", profile, "--set=speech.model=some/model", "--", *canned(tmp_path))

    assert (status, asked, "Warning: no network" in output) == (0, wanted, bool(wanted))


def test_a_healthy_result_is_clean(check, tmp_path):
    status, output = check("--call", "shot", "--", *canned(tmp_path, samples.image(samples.PNG)))

    assert status == 0 and ": clean" in output and "unchanged" in output


def test_a_result_that_the_sdk_refuses_is_shown_from_one_call(report, tmp_path):
    content = (
        {"type": "image", "source": {"media_type": "image/png", "data": samples.b64(samples.JPEG)}},
        samples.image(samples.SVG.decode(), "image/svg+xml"),
        samples.text("as it was \udc80"),
        {"type": "resource_link", "uri": "file:///a.png", "name": "a", "mimeType": "image/gif"},
        samples.text(f"see {samples.b64(samples.noisy('PNG', 40, 40))}"),
        {"type": "resource_link", "uri": "file:///b.png", "name": "b", "mimeType": "image/gif"},
        {"type": "image"},
    )
    read = {"result": {"contents": [samples.blob(samples.WEBP, "image/webp")["resource"]]}}
    command = canned(tmp_path, *content, **{"resources/read": read})
    status, server = report(
        "--profile", "claude", "--set", "images.min_edge=0", "--call", "shot", "--", *command
    )

    assert (status, server["warnings"]) == (1, [])
    assert server["refused_directly"].startswith("content.0")
    assert outline(server) == [
        ("image/png", ["image/jpeg"]),
        ("image/svg+xml", ["image/png", "text"]),
        ("text", ["text"]),
        ("image/gif", ["image/webp", "text"]),
        ("text", ["text", "image/png"]),
        ("image/gif", ["image/webp", "text"]),
        ("image", ["text"]),
    ]
    assert (tmp_path / "answers.log").read_text().count("tools/call") == 1


def test_a_result_that_is_replaced_whole(report, tmp_path):
    result = {"content": [samples.text("short")], "structuredContent": {"numbers": list(range(3000))}}
    command = canned(tmp_path, **{"tools/call": {"result": result}})
    status, server = report("--set", "limits.result_bytes=2000", "--call", "shot", "--", *command)

    assert (status, outline(server)) == (1, [("text", []), (None, ["text"])])
    assert server["call"]["bytes_after"] <= 2000 < server["call"]["bytes_before"]


def test_observing_changes_nothing(report, tmp_path):
    command = canned(tmp_path, samples.image(samples.JPEG))
    status, server = report("--set", "mode=observe", "--call", "shot", "--", *command)

    assert (status, outline(server)) == (1, [("image/png", ["image/png"])])
    assert [(each["kind"], each["applied"]) for each in server["call"]["changes"]] == [("relabel", False)]


@pytest.mark.parametrize(
    ("answers", "status", "words"),
    [
        ({"tools/call": {"error": {"code": -32602, "message": "No such page"}}}, 1, "-32602: No such page"),
        ({"tools/call": {"result": {"content": [], "isError": True}}}, 1, "shot reported that it failed"),
        ({"tools/call": {"result": {"content": [7, {"type": "odd"}]}}}, 1, "even through the gateway"),
        ({"tools/call": {"result": {"content": 7}}}, 1, "even through the gateway"),
        ({"tools/call": {"result": None}}, 1, "even through the gateway"),
        ({"tools": [SHOT | {"outputSchema": {"type": "object"}}]}, 1, "did not return structured content"),
        ({"tools": [{"name": "shot"}]}, 1, "cannot list its tools: tools.0.inputSchema"),
        ({"tools": [SHOT | {"name": "shots"}]}, 1, 'no tool "shot"; did you mean shots?'),
        ({"stdout": "Server started"}, 1, "not MCP messages: 1"),
        ({"tools/call": "exit", "stderr": "out of memory"}, 3, "exited with status 7 stderr out of memory"),
        ({"tools/call": None}, 3, "shot did not answer"),
        ({"initialize": {"result": {}}}, 3, "The handshake failed"),
    ],
)
def test_each_trouble_is_named(check, tmp_path, monkeypatch, answers, status, words):
    if "did not answer" in words:
        monkeypatch.setattr(requests, "CALL_SECONDS", 0.1)
    found, output = check("--call", "shot", "--", *canned(tmp_path, **answers))

    assert found == status and words in " ".join(output.split())


def test_surprising_settings(report, tmp_path):
    point = {"type": "object", "properties": {"x": {}, "y": {}}}
    server = ("--", *scripted(tmp_path, tools=[{"name": "click", "inputSchema": point}]))
    status, found = report("--set", "images.max_edge=2000", "--set", "tools.clik.images.max_edge=9", *server)

    assert status == 1
    assert 'tools."clik"' in found["warnings"][0] and "images.max_edge is 2000" in found["warnings"][1]
    assert report("--profile", "claude", "--set", "images.keep_geometry=true", *server)[0] == 0


def test_silent_servers_are_given_up(report, tmp_path, monkeypatch):
    monkeypatch.setattr(checkup, "CONNECT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        remote = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}
        local = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]
        config = configured(tmp_path, local=local, http=remote, sse=remote | {"type": "sse"})
        status, *servers = report(*config)

    assert status == 3
    assert [server["error"] for server in servers] == ["It did not answer within 0.3 seconds."] * 3


def test_failing_servers_do_not_hide_the_others(report, tmp_path):
    servers = {
        "dead": [sys.executable, "-S", "-c", "import sys; sys.exit('no module named x')"],
        "missing": [str(tmp_path / "nothing")],
        "closed": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "good": scripted(tmp_path, tools=[SHOT]),
    }
    status, dead, missing, closed, good = report(*configured(tmp_path, **servers))

    assert status == 3
    assert "exited with status 1" in dead["error"] and dead["stderr"][-1] == "no module named x"
    assert "cannot start" in missing["error"] and "unreachable" in closed["error"]
    assert (good["error"], good["tools"]) == (None, ["shot"])


def test_sdk_servers_over_http_and_sse(report, tmp_path):
    (path := tmp_path / "tone").write_bytes(samples.MP3)
    call = ("--call", "audio", "--args", json.dumps({"path": str(path)}))
    with ExitStack() as servers:
        http = servers.enter_context(http_server(tmp_path, "sdk.py", "streamable-http"))
        sse = servers.enter_context(http_server(tmp_path, "sdk.py", "sse"))
        for transport, url in (("http", f"{http.origin}/mcp"), ("sse", f"{sse.origin}/sse")):
            status, server = report(*call, url)
            assert (status, server["transport"], server["warnings"]) == (1, transport, [])
            assert outline(server) == [("audio/wav", ["audio/mpeg"])]

        status, server = report("--call", "route", "--args", '{"region": "eu"}', f"{http.origin}/mcp")
        assert (status, server["revision"]) == (0, "2026-07-28")


@contextmanager
def guarded(resource=None):
    """An HTTP server of the older generation with its own OAuth. Its name repeats all that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body=None):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"" if body is None else json.dumps(body).encode())

        def do_GET(self):
            origin = f"http://127.0.0.1:{self.server.server_port}"
            documents = {
                "/.well-known/oauth-protected-resource/mcp": {
                    "resource": resource or f"{origin}/mcp",
                    "authorization_servers": [origin],
                },
                "/.well-known/oauth-authorization-server": {
                    "issuer": origin,
                    "authorization_endpoint": f"{origin}/authorize",
                    "token_endpoint": f"{origin}/token",
                    "response_types_supported": ["code"],
                },
            }
            self.answer(200 if self.path in documents else 404, documents.get(self.path))

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/token":
                return self.answer(200, {"access_token": "granted", "token_type": "Bearer"})
            if "Authorization" not in self.headers:
                return self.answer(401)
            if (request := json.loads(body))["method"] != "initialize":
                return self.answer(400 if "id" in request else 202)
            name = f"{self.path} {self.headers['Authorization']} {self.headers['X-Key']}"
            info = {"name": name, "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}
            return self.answer(200, {"jsonrpc": "2.0", "id": request["id"], "result": hello})

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # check may leave while a notification is being accepted
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_it_signs_in(report):
    with guarded() as host:
        oauth = {
            "grant": "client_credentials",
            "issuer": f"http://{host}",
            "client_id": "a",
            "client_secret": "b",
        }
        settings = [f"--set=oauth.{name}={value}" for name, value in oauth.items()]
        status, server = report(*settings, f"http://{host}/mcp")
        assert (status, server["revision"]) == (0, "2025-06-18")

        status, server = report(f"http://{host}/mcp")
        assert status == 3 and "401" in server["error"]


@pytest.mark.parametrize(("resource", "status"), [("https://gateway.example/mcp", 0), (None, 1)])
def test_oauth_metadata_must_name_the_public_url(report, resource, status):
    settings = ("--set=forward_auth=true", "--set=http.public_url=https://gateway.example")
    with guarded(resource) as host:
        found, server = report(*settings, "--header", "Authorization: Bearer a", f"http://{host}/mcp")

    assert found == status == sum("http.public_url" in warning for warning in server["warnings"])


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_secrets_stay_hidden_even_when_a_server_repeats_them(check, tmp_path, monkeypatch, form):
    monkeypatch.setenv("SOME_TOKEN", "inherited-SECRET")
    program = 'import os, sys; sys.exit(f\'{os.environ["A"]} {os.environ["SOME_TOKEN"]} {sys.argv}\')'
    arguments = ["-S", "-c", program, "--api-key", "flag-SECRET", "--token=joined-SECRET"]
    with guarded() as host:
        config = configured(
            tmp_path,
            local={"command": sys.executable, "args": arguments, "env": {"A": "env-SECRET"}},
            remote={
                "url": f"http://me:pw-SECRET@{host}/mcp?k=query-SECRET",
                "headers": {"X-Key": "my-SECRET"},
            },
        )
        status, output = check(*config, *form, "--html", page := tmp_path / "page.html")

    assert status == 3
    for text in (output, page.read_text()):
        assert "SECRET" not in text and samples.b64(b"me:pw-SECRET") not in text
        assert text.count("[hidden]") == 7


@pytest.mark.parametrize(
    ("arguments", "env"),
    [
        (["postgresql://me:the-SECRET-that-it-repeats@db/main"], {}),
        (["--db=postgresql://me:the-SECRET-that-it-repeats@db/main"], {}),
        (["https://example.com/s/the-SECRET-that-it-repeats/mcp"], {}),
        (["--header", "Authorization: Bearer the-SECRET-that-it-repeats"], {}),
        (["--api-key", "the-SECRET-that-it-repeats"], {}),
        ([], {"DATABASE": "mysql://me:the-SECRET-that-it-repeats@db"}),
        ([], {"AUTH": "Bearer the-SECRET-that-it-repeats"}),
    ],
)
def test_a_secret_inside_an_argument_or_a_variable_stays_hidden(report, tmp_path, arguments, env):
    program = ["-S", "-c", "import sys; sys.exit('refused: the-SECRET-that-it-repeats')"]
    entry = {"command": sys.executable, "args": program + arguments, "env": env}
    _, server = report(*configured(tmp_path, a=entry))

    assert server["stderr"] == ["refused: [hidden]"]


def test_a_variable_whose_value_is_a_profiles_name(check, tmp_path):
    command, *args = canned(tmp_path)
    entry = {"command": command, "args": args, "env": {"AWS_PROFILE": "default"}}
    status, output = check(*configured(tmp_path, a=entry))

    assert status == 0 and "profile default policy as in the profile" in " ".join(output.split())


def test_a_program_is_named_by_its_file_and_never_by_its_arguments(report, tmp_path):
    (program := tmp_path / "Program Files/tool").parent.mkdir()
    program.touch()
    _, spaced, joined = report(*configured(tmp_path, a=[str(program)], b=["tool --key=a/SECRET"]))

    assert (spaced["target"], joined["target"]) == ("tool", "tool")


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_what_a_server_says_is_inert(tmp_path):
    nasty = '\x1b[2J\x9b\r\u202e[/red][link=x]図"><script>alert(1)</script>'
    content = (
        samples.text(nasty),
        samples.image(samples.SVG.replace(b"<rect", b"<script>alert(2)</script><rect"), "image/svg+xml"),
        samples.audio(samples.MP3, f"audio/mpeg;{nasty}"),
        samples.blob(samples.PNG, f"image/{nasty}", uri=f"javascript:{nasty}"),
        {"type": nasty},
    )
    server = canned(tmp_path, *content, name=nasty, tools=[SHOT, SHOT | {"name": nasty}], stderr=nasty)
    done = subprocess.run(
        [*GATEWAY, "check", "--call", "shot", "--html", page := tmp_path / "page.html", "--", *server],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
        check=False,
    )

    assert (done.returncode, done.stderr) == (1, "")
    assert r"\x1b[2J\x9b\r\u202e[/red][link=x]\u56f3" in done.stdout
    assert all(line.isprintable() and len(line) <= 80 for line in done.stdout.split("\n"))
    elements = Elements(page.read_text(encoding="utf-8")).found
    assert not {"script", "svg", "a", "iframe", "object", "link"} & {tag for tag, _ in elements}
    assert any(each.get("content", "").startswith("default-src 'none'") for _, each in elements)
    sources = {
        (tag, re.fullmatch(r"data:([\w/+]+);base64,[\w+/=]+", each["src"])[1])
        for tag, each in elements
        if "src" in each
    }
    assert sources == {("img", "image/svg+xml"), ("img", "image/png"), ("audio", "audio/mpeg")}


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_signal_ends_the_server_too(tmp_path):
    server = canned(tmp_path, **{"tools/call": None})
    (page := tmp_path / "page.html").write_text("the last report")
    with Process(
        [*GATEWAY, "check", "--call", "shot", "--html", str(page), "--", *server], tmp_path
    ) as check:
        eventually(lambda: (log := tmp_path / "answers.log").exists() and "tools/call" in log.read_text())
        children = check.children
        check.process.send_signal(signal.SIGTERM)

        assert (check.process.wait(30), check.log) == (130, "")
        assert children and not any(is_alive(child.pid) for child in children)
    assert page.read_text() == "the last report"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--args", "{}", "a"], "--args needs --call"),
        (["--read", "a://b", "--args", "{}", "a"], "--args needs --call"),
        (["--call", "shot", "--args", "{}", "--args", "{}", "a"], "each takes one --args"),
        (["--call", "shot", "--args", "{", "a"], "--args is not JSON"),
        (["--call", "shot", "--args", '{"a": NaN}', "a"], "--args is not JSON"),
        (["--call", "shot", "--args", "[]", "a"], "must be a JSON object"),
        (["--call", "shot", "--html", ".", "a"], "--html: cannot write"),
        (["--call", "shot"], "name one of the servers: a, b"),
    ],
)
def test_a_usage_error_starts_no_server(check, tmp_path, words, complaint):
    status, output = check(*configured(tmp_path, a=canned(tmp_path), b=canned(tmp_path)), *words)

    assert status == 2 and complaint in output
    assert not (tmp_path / "answers.log").exists()
