"""A client with a handshake, and a server that takes only stateless requests."""

import json
import sys

import jsonschema
import pytest
from mcp import StdioServerParameters

from tests.harness import (
    GATEWAY,
    SERVERS,
    STATELESS,
    Run,
    Serve,
    eventually,
    initialize,
    options,
    reply,
    scripted,
    sending,
)
from tests.servers.threaded import Upstream, bearer
from tests.transports import test_pairs as pairs
from tests.web import Web

ONLY = [sys.executable, "-S", str(SERVERS / "stateless_only.py")]
META = "io.modelcontextprotocol/"
ELICIT = {"method": "elicitation/create", "params": {"mode": "url", "message": "Go", "url": "https://a.test"}}
CANNOT_ASK = (
    "Cannot request input 'a' (elicitation/create): "
    "(per-request legacy serving cannot receive server-to-client requests)"
)


class Stateless(Upstream):
    """Answers calls with the next of `results`, which it repeats when it is the last."""

    def __init__(self, *results, refusal=(400, -32022), token=None):
        super().__init__()
        self.results, self.refusal, self.token = list(results), refusal, token

    def calls(self):
        return [
            json.loads(each.body) for each in self.received if each.headers.get("mcp-method") == "tools/call"
        ]

    def answer(self, request):
        asked = json.loads(request.body or "{}")
        envelope = {"jsonrpc": "2.0", "id": asked.get("id")}
        if request.headers.get("authorization") != (self.token and f"Bearer {self.token}"):
            return 401, None
        if request.headers.get("mcp-protocol-version") != STATELESS:
            return self.refusal[0], envelope | {"error": {"code": self.refusal[1], "message": "No"}}
        if asked["method"] == "server/discover":
            capabilities = {"tools": {}, "extensions": {f"{META}tasks": {}, "a.b/c": {}}}
            result = {"supportedVersions": [STATELESS], "capabilities": capabilities, "instructions": "Hi"}
        elif asked["method"] == "tools/list":
            tree = {"anyOf": [{"$ref": "#/$defs/leaf"}, {"type": "array", "items": {"$ref": "#"}}]}
            schema = tree | {"$defs": {"leaf": {"const": {"$ref": "#"}}}}
            result = {"tools": [{"name": "tree", "inputSchema": {"type": "object"}, "outputSchema": schema}]}
        elif asked["method"] == "resources/read":
            return 200, envelope | {"error": {"code": -32602, "message": "Unknown"}}
        else:
            result = self.results.pop(0) if len(self.results) > 1 else self.results[0]
        return 200, envelope | {"result": {"resultType": "complete"} | result}


def needing(**members):
    return {"resultType": "input_required", **members}


def connected(folder, server, **capabilities):
    gateway = Run(folder, revision=None, target=[server.url])
    gateway.hello = gateway.ask("initialize", initialize("2025-06-18") | {"capabilities": capabilities})[
        "result"
    ]
    return gateway


@pytest.mark.anyio
async def test_all_that_a_session_does(tmp_path):
    seen = []

    server = [*ONLY, sys.executable, str(SERVERS / "sdk.py"), "stdio"]
    arguments = [*GATEWAY[1:], "run", *options(tmp_path, "limits.result_bytes=5000000"), "--", *server]
    parameters = StdioServerParameters(command=GATEWAY[0], args=arguments)
    async with pairs.client_of(parameters, "legacy", seen) as client:
        for name in "icons repair large_results progress sampling elicitation cancellation changes".split():  # noqa: SIM905
            await getattr(pairs, name)(client, tmp_path, seen)


def test_the_opening_and_what_the_gateway_answers_itself(tmp_path):
    with Stateless({"content": []}) as server, connected(tmp_path, server, tasks={}, roots={}) as gateway:
        hello = gateway.hello
        assert (hello["protocolVersion"], hello["instructions"]) == ("2025-06-18", "Hi")
        assert hello["capabilities"]["extensions"] == {"a.b/c": {}}
        assert (
            gateway.ask("ping")["result"]
            == gateway.ask("logging/setLevel", {"level": "error"})["result"]
            == {}
        )
        assert gateway.ask("logging/setLevel", {"level": "loud"})["error"]["code"] == -32602
        assert gateway.ask("resources/read", {"uri": "a://b"})["error"]["code"] == -32002
        gateway.ask("tools/call", {"name": "t", "_meta": {"progressToken": 7}})
        assert server.calls()[0]["params"]["_meta"] == {
            "progressToken": 7,
            f"{META}protocolVersion": STATELESS,
            f"{META}clientCapabilities": {"roots": {}},
            f"{META}clientInfo": {"name": "test", "version": "1"},
            f"{META}logLevel": "error",
        }


def test_requests_sent_behind_the_handshake_are_answered(tmp_path):
    with Stateless({"content": []}) as server, Run(tmp_path, revision=None, target=[server.url]) as gateway:
        ids = (
            gateway.start("initialize", initialize()),
            gateway.start("tools/call", {"name": "t"}),
            gateway.start("ping"),
        )
        answers = [gateway.receive() for _ in ids]
        assert {each["id"] for each in answers if "result" in each} == set(ids)


def test_each_round_has_a_new_id_and_only_its_own_state(tmp_path):
    rounds = needing(requestState="é 1"), needing(inputRequests={"a": ELICIT}), {"content": []}
    with Stateless(*rounds) as server, connected(tmp_path, server, elicitation={"url": {}}) as gateway:
        id = gateway.start("tools/call", {"name": "t"})
        question = gateway.receive()
        assert question["params"] == ELICIT["params"] | {"elicitationId": question["params"]["elicitationId"]}
        gateway.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
        assert gateway.receive() == {
            "jsonrpc": "2.0",
            "id": id,
            "result": {"resultType": "complete", "content": []},
        }
        calls = server.calls()
        assert len({each["id"] for each in calls}) == 3
        assert [
            (each["params"].get("requestState"), each["params"].get("inputResponses")) for each in calls
        ] == [
            (None, None),
            ("é 1", None),
            (None, {"a": {"action": "accept"}}),
        ]


def test_input_that_never_comes_ends_the_call(tmp_path):
    rounds = needing(inputRequests={"a": {"method": "roots/list"}}), needing(inputRequests={"a": ELICIT})
    with Stateless(*rounds) as server, connected(tmp_path, server, elicitation={"url": {}}) as gateway:

        def outcome(**answer):
            gateway.start("tools/call", {"name": "t"})
            while "method" in (message := gateway.receive()):
                gateway.send({"jsonrpc": "2.0", "id": message["id"], **answer})
            assert message["result"]["isError"]
            return message["result"]["content"][0]["text"]

        assert "'roots/list', which this client does not offer" in outcome()
        assert "refused: Busy" in outcome(error={"code": -1, "message": "Busy"})
        assert "after 50 rounds" in outcome(result={"action": "decline"})
        id = gateway.start("tools/call", {"name": "t"})
        question = gateway.receive()
        gateway.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
        assert gateway.receive()["params"]["requestId"] == question["id"]


def test_output_that_is_no_object_is_wrapped_with_its_schema(tmp_path):
    outputs = [[{"$ref": "#"}, []], {"$ref": "#"}]
    results = ({"content": [], "structuredContent": each} for each in outputs)
    with Stateless(*results) as server, connected(tmp_path, server) as gateway:
        schema = jsonschema.Draft202012Validator(
            gateway.ask("tools/list")["result"]["tools"][0]["outputSchema"]
        )
        for output in outputs:
            wrapped = gateway.ask("tools/call", {"name": "tree"})["result"]["structuredContent"]
            assert (wrapped, schema.is_valid(wrapped)) == ({"result": output}, True)
        assert not schema.is_valid({"result": [1]})


def test_subscriptions_are_one_standing_request(tmp_path):
    def acknowledged(uris):
        params = {"_meta": {f"{META}subscriptionId": "$ID"}, "notifications": {"resourceSubscriptions": uris}}
        return {"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params}

    updated = acknowledged([]) | {"method": "notifications/resources/updated"}
    described = {"supportedVersions": [STATELESS], "capabilities": {"resources": {"subscribe": True}}}
    methods = {
        "server/discover": [sending(tmp_path, reply(described))],
        "subscriptions/listen": [sending(tmp_path, acknowledged(["a", "b"]))],
    }
    with Run(tmp_path, target=["--", *ONLY, *scripted(tmp_path, methods=methods)]) as gateway:

        def received(method):
            messages = map(json.loads, gateway.report()["received"])
            return [each for each in messages if each["method"] == method]

        for method, uri in ("subscribe", "a"), ("subscribe", "b"), ("unsubscribe", "a"):
            assert gateway.ask(f"resources/{method}", {"uri": uri})["result"] == {}
        listens = received("subscriptions/listen")
        filters = [each["params"]["notifications"]["resourceSubscriptions"] for each in listens]
        assert filters == [["a"], ["a", "b"], ["b"]]
        eventually(lambda: len(received("notifications/cancelled")) == 2)
        ended = [each["params"]["requestId"] for each in received("notifications/cancelled")]
        assert ended == [each["id"] for each in listens[:2]]
        refused = gateway.ask("resources/subscribe", {"uri": "c"})
        assert refused["error"]["message"] == "The server has not taken the subscription"
        eventually(lambda: len(received("notifications/cancelled")) == 3)
        assert received("notifications/cancelled")[2]["params"]["requestId"] != listens[2]["id"]
        gateway.start("notify", script=[sending(tmp_path, updated)])
        assert gateway.receive()["params"]["_meta"] == {}
        gateway.start("die", script=[["exit", 1]])
        assert all("error" in gateway.receive() for _ in range(2))
        [again] = eventually(lambda: received("subscriptions/listen"))
        assert again["params"]["notifications"] == {"resourceSubscriptions": ["b"]}


@pytest.mark.parametrize("refusal", [(400, -32022), (404, -32601), (200, -32602)])
def test_over_http_the_gateway_holds_the_session_for_one_token(tmp_path, refusal):
    with (
        Stateless({"content": []}, refusal=refusal, token="a") as server,
        Serve(tmp_path, "forward_auth=true", target=[server.url]) as gateway,
    ):
        web = Web(gateway.url)
        assert web.post("initialize", initialize()).status_code == 401
        web.http.headers.update(bearer("a"))
        with web:
            assert web.post("tools/call", {"name": "t"}).json()["result"]["content"] == []
            assert web.post("tools/call", {"name": "t"}, headers=bearer("b")).status_code == 404
            assert web.http.delete(gateway.url).status_code == 200
            assert web.post("ping").status_code == 404


def test_a_refusal_by_an_older_server_stands(tmp_path):
    refusal = {"jsonrpc": "2.0", "id": "$ID", "error": {"code": -32602, "message": "No"}}
    with Run(tmp_path, revision=None) as gateway:
        assert (
            gateway.ask("initialize", initialize(), [sending(tmp_path, refusal)])["error"] == refusal["error"]
        )


def test_a_result_that_quotes_the_excuse_is_not_asked_for_again(tmp_path):
    with (
        Upstream({"type": "text", "text": CANNOT_ASK}) as server,
        connected(tmp_path, server, elicitation={}) as gateway,
    ):
        assert gateway.ask("tools/call", {"name": "t"})["result"] == server.result
        assert sum(b"tools/call" in each.body for each in server.received) == 1


def test_a_probe_that_an_older_server_ignores_is_answered(tmp_path):
    with Serve(tmp_path) as gateway, Web(gateway.url, STATELESS) as web:
        answer = web.post("server/discover", script=[])
        assert (answer.status_code, answer.json()["error"]["code"]) == (404, -32601)


def test_a_stateless_request_for_the_handshake_is_not_bridged(tmp_path):
    with Run(tmp_path, revision=STATELESS) as gateway:
        refusal = {"jsonrpc": "2.0", "id": "$ID", "error": {"code": -32601, "message": "Gone"}}
        gateway.ask("initialize", initialize(), [sending(tmp_path, refusal)])
        assert not any(b"server/discover" in line for line in gateway.report()["received"])
