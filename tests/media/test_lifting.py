"""Bringing content to where a model sees it: out of blobs, out of text, and from behind links."""

import base64
import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import STATELESS, Run, bytes_of, stored_uris
from tests.media.model import texts, under, words
from tests.samples import JPEG, b64, blob, image, noisy, pdf, text

SHOT = noisy("JPEG", 200, 200)
SHOWN = image(SHOT, "image/jpeg")


@pytest.fixture(scope="module")
def lifting(tmp_path_factory):
    with Run(tmp_path_factory.mktemp("lift"), "content.lift=true") as gateway:
        yield gateway


def test_blobs(lifting):
    others = [
        blob(pdf(), "application/pdf"),
        blob(b"\0\xff", "text/plain"),
        blob(b"<p>", "text/html", "ui://a"),
    ]
    arrives = [blob(JPEG, "image/png"), blob("é".encode(), "text/csv"), *others]
    source = {"_meta": {"mcp-media-gateway/source": {"uri": "file:///sample"}}}
    assert lifting.blocks(*arrives) == [image(JPEG, "image/jpeg") | source, text("é") | source, *others]


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
@pytest.mark.parametrize("slash", ["/", "\\/"])
def test_an_image_in_json_text_and_structured_content_is_shown_once(lifting, prefix, slash):
    document = {"title": "a", "shot": prefix + b64(SHOT)}
    result = lifting.through(
        {"content": [text(json.dumps(document).replace("/", slash))], "structuredContent": document}
    )
    left, shown, warning = result["content"]
    assert shown == SHOWN
    assert "restore nothing" in warning["text"]
    unnamed = (
        re.sub("[0-9a-f]{32}", "", json.dumps(each))
        for each in (json.loads(left["text"]), result["structuredContent"])
    )
    assert len(set(unnamed)) == 1
    assert len(left["text"]) < 200
    assert lifting.read_back(*stored_uris(left)) == SHOT


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_wrapped_base64_between_lines_of_text_is_lifted(lifting, depth, format):
    shot = noisy(format, 240, 240)
    output = f"done\n{base64.encodebytes(shot).decode()}next line"
    left, shown, _ = lifting.blocks(text(json.dumps(output) if depth else output))
    assert bytes_of(shown) == shot
    assert re.fullmatch(r"done\n\[[^\]]+\]\n?next line", json.loads(left["text"]) if depth else left["text"])


def test_the_label_beside_a_lifted_copy_is_true(lifting):
    result = lifting.through({"content": [image(SHOT)], "structuredContent": image(SHOT)})
    assert (result["content"][0], result["structuredContent"]["mimeType"]) == (SHOWN, "image/jpeg")


def test_what_is_not_a_whole_image_stays(lifting):
    content = [text(b64(SHOT)[:4000]), text(b64(pdf(5000))), text("x" + b64(SHOT))]
    assert lifting.blocks(*content) == content


def link(uri, **more):
    return {"type": "resource_link", "uri": uri, "name": "n", **more}


@pytest.mark.parametrize("revision", ["2025-03-26", "2025-11-25", STATELESS])
def test_small_links_are_inlined_and_repaired(tmp_path, revision):
    resources = {"a:small": [blob(JPEG, "image/png", "a:small")["resource"]]}
    with Run(
        tmp_path,
        "links.inline_bytes=5000",
        revision=revision,
        capabilities={"resources": {}},
        resources=resources,
    ) as gateway:
        inlined, caption = gateway.blocks(link("a:small", description="A draft"))
        assert (inlined["resource"], caption) == (
            blob(JPEG, "image/jpeg", "a:small")["resource"],
            text("n: A draft"),
        )
        asked = json.loads(gateway.report()["received"][-2])
    assert ("_meta" in asked["params"]) == (revision == STATELESS)


def test_on_any_failure_the_link_stays(tmp_path):
    (tmp_path / "private").write_text("private")
    resources = {
        "a:large": [blob(pdf(5001), None)["resource"]],
        "a:silent": None,
        "a:odd": [{"uri": "a:odd"}],
    }
    resources["a:cut"] = [blob(SHOT[:3000], "image/jpeg")["resource"]]
    resources["a:fine"] = [{"uri": "a:fine", "text": "fine"}]
    links = [link(uri) for uri in ("a:large", "a:silent", "a:odd", "a:cut", (tmp_path / "private").as_uri())]
    links.append(link("a:fine", size=9999))
    with Run(
        tmp_path,
        "links.inline_bytes=5000",
        "content.lift=true",
        capabilities={"resources": {}},
        resources=resources,
    ) as gateway:
        *stayed, inlined = gateway.blocks(*links, link("a:fine"))
    assert (stayed, inlined["resource"]["text"]) == (links, "fine")


@pytest.fixture
def web():
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.headers["Host"].partition(":")[0], self.path, self.headers["Authorization"]))
            target = {"/near": "/shot", "/far": f"http://localhost:{server.server_port}/shot"}.get(self.path)
            self.send_response(302 if target else 200)
            self.send_header(*(("Location", target) if target else ("Content-Encoding", "gzip")))
            self.end_headers()
            self.wfile.write(
                b"" if target else gzip.compress(bytes(9_000_000) if self.path == "/large" else SHOT)
            )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


def test_web_links_are_fetched_only_from_the_hosts_named(tmp_path, web):
    host, seen = web
    with Run(tmp_path, "--profile=claude") as gateway:
        assert [
            each["type"] for each in gateway.blocks(link(f"http://{host}/shot"), image(f"http://{host}/shot"))
        ] == ["resource_link"] * 2
    assert not seen
    with Run(tmp_path, "--profile=claude", 'links.fetch_hosts=["127.0.0.1"]') as gateway:
        fetched = gateway.blocks(link(f"http://user:word@{host}/near"), image(f"http://{host}/shot"))
        assert [SHOWN.items() <= each.items() for each in fetched if "data" in each] == [True, True]
        assert f"{host}/near" in fetched[1]["text"]
        refused = [link(f"http://{host}/far"), link(f"http://{host}/large")]
        assert gateway.blocks(*refused) == refused
    assert {(name, credentials) for name, _, credentials in seen} == {("127.0.0.1", None)}


def test_a_uri_that_is_the_content_once_more_is_not_given_to_the_model(tmp_path):
    uri = f"data:image/jpeg;base64,{b64(SHOT)}"
    embedded = {"type": "resource", "resource": {"uri": uri, "text": "a"}}
    with under(tmp_path, "generic") as gateway:
        result = gateway.blocks(blob(SHOT, "image/jpeg", uri), blob(b"\0\xff", "x/y", uri), embedded)
    assert bytes_of(result[0]) == SHOT and "resource.bin (x/y" in words(result)
    assert "[Resource]\na" in texts(result) and len(words(result)) < 2000
