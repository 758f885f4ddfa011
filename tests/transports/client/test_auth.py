"""Who gets in, and that what is one caller's serves no other."""

import base64
import hmac
import json
import re
import time
from urllib.parse import parse_qsl

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from mcp import Client
from mcp.client.oauth import BearerAuth, ClientCredentialsAuth
from mcp.client.sse import sse_client

from tests import samples
from tests.harness import (
    STATELESS,
    Serve,
    bytes_of,
    eventually,
    http_server,
    initialize,
    reply,
    scripted,
    sending,
    stored_uris,
)
from tests.servers.threaded import CLIENT_ID, CLIENT_SECRET, Issuer, Upstream, bearer
from tests.web import Web

STATIC, OTHER_STATIC = "first-static-token", "second-static-token"
DOCUMENT = samples.pdf()
UNKNOWN = "0" * 32


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("auth")


@pytest.fixture(scope="module")
def gateway(folder, issuer):
    """Serves a stdio server as `process` and an SDK server over HTTP as `remote`."""
    command, *args = scripted(folder)
    with http_server(folder, "sdk.py", "json") as remote:
        servers = {"process": {"command": command, "args": args}, "remote": {"url": f"{remote.origin}/mcp"}}
        (file := folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
        settings = (
            f"auth.tokens={STATIC},{OTHER_STATIC}",
            "content.link_types=application/pdf",
            "links.tool=true",
        )
        with Serve(folder, *issuer.settings, *settings, target=["--config", str(file)]) as gateway:
            yield gateway


def client(gateway, token, server="process", revision=STATELESS):
    web = Web(f"{gateway.origin}/{server}/mcp" if server else gateway.url, revision)
    web.http.headers.update(bearer(token))
    return web


def ping(gateway, token, server="process"):
    with client(gateway, token, server) as web:
        return web.post("ping")


def forged(header, claims, sign):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(encoded(json.dumps(part).encode()) for part in (header, claims))
    return (signed + b"." + encoded(sign(signed))).decode()


def signed_with_the_public_key(issuer):
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    key = issuer.keys["rsa"].public_key().public_bytes(*form)
    return forged(
        {"alg": "HS256", "kid": "rsa"}, issuer.claims("ada"), lambda data: hmac.digest(key, data, "sha256")
    )


def signed_by_a_stranger(issuer, id):
    key = jwt.Key.load(rsa.generate_private_key(65537, 2048), "RS256")
    return jwt.encode(issuer.claims("ada"), key, headers={"kid": id})


def unsigned(issuer, **header):
    return forged(header, issuer.claims("ada"), lambda _: b"")


BAD_TOKENS = {
    "expired": (lambda issuer: issuer.token("ada", exp=time.time() - 60), "expired"),
    "not yet valid": (lambda issuer: issuer.token("ada", nbf=time.time() + 600), "not valid"),
    "never expiring": (lambda issuer: issuer.token("ada", exp=None), "lacks"),
    "no subject": (lambda issuer: issuer.token(None), "lacks"),
    "empty subject": (lambda issuer: issuer.token(""), "lacks"),
    "no audience": (lambda issuer: issuer.token("ada", aud=None), "lacks"),
    "wrong audience": (lambda issuer: issuer.token("ada", aud="https://other.test"), "another audience"),
    "wrong issuer": (lambda issuer: issuer.token("ada", iss="https://other.test"), "another issuer"),
    "unsigned": (lambda issuer: unsigned(issuer, alg="none"), "not valid"),
    "unsigned, naming the key": (lambda issuer: unsigned(issuer, alg="none", kid="rsa"), "not valid"),
    "signature cut off": (lambda issuer: unsigned(issuer, alg="RS256", kid="rsa"), "not valid"),
    "algorithm of another key type": (lambda issuer: unsigned(issuer, alg="ES256", kid="rsa"), "not valid"),
    "algorithm that is no string": (lambda issuer: unsigned(issuer, alg={}, kid="rsa"), "not valid"),
    "key id that is no string": (lambda issuer: unsigned(issuer, alg="RS256", kid=[]), "not valid"),
    "HS256 with the public key": (signed_with_the_public_key, "not valid"),
    "a stranger's key": (lambda issuer: signed_by_a_stranger(issuer, "rsa"), "not valid"),
    "an unknown key": (lambda issuer: signed_by_a_stranger(issuer, "other"), "unknown key"),
    "part of a static token": (lambda _: STATIC[:-1], "not valid"),
}


@pytest.mark.parametrize(("make", "reason"), BAD_TOKENS.values(), ids=BAD_TOKENS)
def test_a_bad_token_is_refused_with_its_reason(gateway, issuer, make, reason):
    response = ping(gateway, token := make(issuer))
    assert response.status_code == 401
    assert 'error="invalid_token"' in response.headers["www-authenticate"]
    assert reason in response.json()["error"]["message"]
    assert token not in response.text + gateway.log


def test_static_tokens_and_jwts_get_in(gateway, issuer):
    several = issuer.token("ada", aud=["https://other.test", issuer.claims("ada")["aud"]])
    for token in (STATIC, OTHER_STATIC, issuer.token("ada"), several):
        assert ping(gateway, token).json()["result"] == {}


@pytest.mark.parametrize("method", ["POST", "GET", "DELETE"])
@pytest.mark.parametrize("authorization", [None, b"Bearer", b"Bearer \xff\xfe", f"Basic {STATIC}".encode()])
def test_every_method_needs_a_token(gateway, method, authorization):
    headers = {"authorization": authorization} if authorization else {}
    assert httpx2.request(method, f"{gateway.origin}/remote/mcp", headers=headers).status_code == 401


def test_the_challenge_leads_to_metadata_that_names_the_issuer(gateway, issuer):
    url = f"{gateway.origin}/remote/mcp"
    challenge = httpx2.post(url).headers["www-authenticate"]
    metadata = httpx2.get(re.fullmatch(r'Bearer resource_metadata="(.*)"', challenge)[1]).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (url, [issuer.origin])
    assert httpx2.get(f"{gateway.origin}/.well-known/oauth-protected-resource/none/mcp").status_code == 404


def test_probes_need_no_token(gateway):
    for path in ("/healthz", "/readyz", "/metrics"):
        eventually(lambda path=path: httpx2.get(gateway.origin + path).status_code == 200)


def test_keys_are_cached_rotated_and_kept_while_the_issuer_is_down(tmp_path):
    with Issuer() as issuer, Upstream() as upstream:
        public = "http.public_url=https://gateway.test"
        with Serve(tmp_path, *issuer.settings, public, target=[upstream.url]) as gateway:
            issuer.is_up = False
            refused = ping(gateway, old := issuer.token("ada"), None)
            assert (refused.status_code, "retry-after" in refused.headers) == (503, True)

            issuer.is_up = True
            assert [ping(gateway, old, None).status_code for _ in range(3)] == [200] * 3
            assert len(issuer.received) == 2

            issuer.rotate()
            assert ping(gateway, new := issuer.token("ada"), None).status_code == 200

            issuer.is_up = False
            withdrawn = ping(gateway, old, None)
            assert (withdrawn.status_code, ping(gateway, new, None).status_code) == (401, 200)
            metadata = "https://gateway.test/.well-known/oauth-protected-resource/mcp"
            assert metadata in withdrawn.headers["www-authenticate"]


def make_link(gateway, folder, token):
    script = [sending(folder, reply({"content": [samples.blob(DOCUMENT, "application/pdf")]}))]
    with client(gateway, token) as web:
        [uri] = stored_uris(web.post("tools/call", {"name": "tool"}, script).json())
    return uri.removeprefix("media-gateway://")


def ways_to_read(gateway, token, id, server="process"):
    uri = f"media-gateway://{id}"
    with client(gateway, token, server) as web:
        return (
            web.post("resources/read", {"uri": uri}),
            web.post("tools/call", {"name": "read_stored", "arguments": {"uri": uri}}),
            web.http.get(f"{gateway.origin}/{server}/stored/{id}"),
        )


def test_a_refreshed_token_keeps_its_links(gateway, issuer, folder):
    id = make_link(gateway, folder, issuer.token("ada", jti="first"))
    read, described, download = ways_to_read(gateway, issuer.token("ada", jti="second"), id)
    assert bytes_of(read.json()["result"]["contents"][0]) == download.content == DOCUMENT
    assert "application/pdf" in described.text
    assert not described.json()["result"].get("isError")
    assert httpx2.get(download.url).status_code == 401


@pytest.mark.parametrize(
    ("owner", "reader", "server"),
    [
        ("ada", "bob", "process"),
        ("ada", STATIC, "process"),
        (STATIC, OTHER_STATIC, "process"),
        ("ada", "ada", "remote"),
    ],
)
def test_a_foreign_link_looks_like_an_unknown_one(gateway, issuer, folder, owner, reader, server):
    owner, reader = (who if "static" in who else issuer.token(who) for who in (owner, reader))
    id = make_link(gateway, folder, owner)
    foreign, unknown = (ways_to_read(gateway, reader, each, server) for each in (id, UNKNOWN))
    assert [(each.status_code, each.text.replace(id, UNKNOWN)) for each in foreign] == [
        (each.status_code, each.text) for each in unknown
    ]
    assert all("No such stored content" in each.text for each in foreign)


@pytest.mark.parametrize("server", ["process", "remote"])
def test_a_session_serves_only_its_caller(gateway, issuer, server):
    with client(gateway, issuer.token("ada"), server, "2025-11-25") as web:
        session = web.http.headers["mcp-session-id"]
        for stranger in (bearer(issuer.token("bob")), bearer(STATIC)):
            assert web.post("ping", headers=stranger).status_code == 404
            assert (
                web.post("ping", headers=stranger | {"mcp-session-id": session.split(".")[0]}).status_code
                == 404
            )
            for method in ("GET", "DELETE"):
                assert web.http.request(method, web.url, headers=stranger).status_code == 404
        assert web.post("ping", headers=bearer(issuer.token("ada", jti="refreshed"))).status_code == 200
        assert web.http.delete(web.url).is_success
        assert web.post("ping").status_code == 404


def test_initialize_does_not_seal_another_callers_session(gateway, issuer):
    with client(gateway, issuer.token("ada"), "remote", "2025-11-25") as web:
        bare = {"mcp-session-id": web.http.headers["mcp-session-id"].split(".")[0]}
        response = web.post("initialize", initialize(), headers=bearer(issuer.token("bob")) | bare)
        assert (response.status_code, response.headers.get("mcp-session-id")) == (404, None)


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", STATELESS])
async def test_an_sdk_client_gets_in(gateway, issuer, mode):
    async with Client(f"{gateway.origin}/remote/mcp", mode=mode, auth=BearerAuth(issuer.token("ada"))) as sdk:
        assert (await sdk.call_tool("echo", {"text": "in"})).content[0].text == "in"


@pytest.mark.anyio
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("path", ["/mcp", "/sse", "/remote/mcp", "/remote/sse"])
async def test_the_sdk_signs_in_at_every_path_for_the_resource_that_it_advertises(
    gateway, issuer, host, path
):
    url = gateway.origin.replace("127.0.0.1", host) + path
    auth = ClientCredentialsAuth(
        url, issuer=issuer.origin, client_id=CLIENT_ID, client_secret=CLIENT_SECRET, scopes=()
    )
    is_sse = path.endswith("/sse")
    async with Client(sse_client(url, auth=auth), mode="legacy") if is_sse else Client(url, auth=auth) as sdk:
        tool = "echo" if path.startswith("/remote") else "remote__echo"
        assert (await sdk.call_tool(tool, {"text": "in"})).content[0].text == "in"
    grant = [each for each in issuer.received if each.path == "/token"][-1]
    assert dict(parse_qsl(grant.body.decode()))["resource"] == url


@pytest.mark.parametrize(
    ("resource", "status"), [("/process/sse", 200), ("/mcp", 200), ("", 200), ("/remote/mcp", 401)]
)
def test_a_token_for_one_server_serves_its_downloads_and_no_other_server(
    gateway, issuer, folder, resource, status
):
    id = make_link(gateway, folder, issuer.token("ada"))
    responses = ways_to_read(gateway, issuer.token("ada", aud=gateway.origin + resource), id)
    assert [each.status_code for each in responses] == [status] * 3


def test_a_host_header_does_not_choose_the_audience(gateway, issuer):
    with client(gateway, issuer.token("ada", aud="http://localhost:1/mcp")) as web:
        assert web.post("ping", headers={"host": "localhost:1"}).status_code == 401


@pytest.mark.parametrize(
    ("setting", "host", "base"),
    [
        ("http.public_url=https://media.test/team/mcp", "localhost", "https://media.test/team"),
        ("http.allowed_hosts=inside.test:81", "inside.test:81", "http://inside.test:81"),
        ("http.allowed_hosts=*", "gateway.test", "https://gateway.test"),  # the audience's
    ],
)
def test_the_resource_follows_the_settings(tmp_path, issuer, setting, host, base):
    with Upstream() as upstream, Serve(tmp_path, *issuer.settings, setting, target=[upstream.url]) as gateway:
        metadata = f"{gateway.origin}/.well-known/oauth-protected-resource/127.0.0.1/mcp"
        resource = httpx2.get(metadata, headers={"host": host}).json()["resource"]
        assert resource == f"{base}/127.0.0.1/mcp"
        with client(gateway, issuer.token("ada", aud=resource), "127.0.0.1") as web:
            assert web.post("ping", headers={"host": host}).status_code == 200
