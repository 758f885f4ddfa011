"""What an operator relies on: probes, metrics, logs, traces, guards, draining, overload and secrets."""

import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from mcp_media_gateway import __version__
from mcp_media_gateway.config.settings import Http
from mcp_media_gateway.transports.client.http.guard import Guard
from mcp_media_gateway.transports.client.http.request import Rejection
from tests import samples
from tests.harness import (
    GATEWAY,
    PATIENCE,
    STATELESS,
    Serve,
    configured,
    eventually,
    free_port,
    hastened,
    http_server,
    is_alive,
    is_listening,
    options,
    request,
    scripted,
)
from tests.servers.threaded import Recorder, Upstream, bearer
from tests.signalled import Signalled
from tests.web import Web

MISLABELLED = samples.image(samples.JPEG, "image/png")
CALL = ("tools/call", {"name": "photo"})
# The gateway, ended with this status at the moment when it would bind an address.
WOULD_BIND = 99
NEVER_BINDING = f"""
import os, sys
from mcp_media_gateway.cli import main
sys.addaudithook(lambda event, _: event == "socket.bind" and os._exit({WOULD_BIND}))
main()
"""


def get(gateway, path, **headers):
    return httpx2.get(gateway.origin + path, headers=headers, timeout=PATIENCE)


def measured(gateway, name, **labels):
    families = text_string_to_metric_families(get(gateway, "/metrics").text)
    return sum(
        each.value
        for family in families
        for each in family.samples
        if each.name == f"mcp_gateway_{name}" and labels.items() <= each.labels.items()
    )


def readiness(gateway, status):
    return eventually(lambda: (response := get(gateway, "/readyz")).json()["status"] == status and response)


def port_of(gateway):
    return httpx2.URL(gateway.origin).port


class Held(Upstream):
    """Answers a tool call only once `is_holding` is false."""

    is_holding = True

    def answer(self, request):
        eventually(lambda: not (self.is_holding and b"tools/call" in request.body))
        return super().answer(request)


def call(gateway, *arguments, **named):
    with Web(gateway.url, STATELESS) as web:
        return web.post(*(arguments or CALL), **named)


@pytest.fixture(scope="module")
def upstream():
    with Upstream(MISLABELLED) as upstream:
        yield upstream


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, upstream):
    settings = (
        "log.format=json",
        "http.public_url=https://media.test",
        "http.allowed_origins=https://App.test/",
    )
    with Serve(tmp_path_factory.mktemp("operations"), *settings, target=[upstream.url]) as gateway:
        yield gateway


def test_readiness_follows_the_servers_and_the_store(tmp_path):
    with Upstream() as first, Upstream() as second:
        servers = {"first": {"url": first.url}, "second": {"url": second.url}}
        (file := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": servers}))
        with Serve(tmp_path, target=["--config", str(file)]) as gateway:
            assert readiness(gateway, "ready").status_code == 200

            (store := tmp_path / "store").rename(tmp_path / "moved")
            store.touch()
            degraded = readiness(gateway, "degraded")
            assert (degraded.status_code, degraded.json()["store"][:17]) == (200, "cannot be written")
            store.unlink()
            readiness(gateway, "ready")

            first.__exit__()
            degraded = readiness(gateway, "degraded")
            assert degraded.status_code == 200
            assert degraded.json()["servers"] == {
                "first": "is unreachable: connection refused",
                "second": "ok",
            }

            second.status = 503
            assert readiness(gateway, "unready").status_code == 503
            assert get(gateway, "/healthz").status_code == 200


def test_readiness_starts_a_stdio_server_and_leaves_nothing_running(tmp_path):
    (broken := tmp_path / "broken").touch()
    program = (
        "import os, runpy, sys; os.path.exists(sys.argv[1]) and sys.exit(3);"
        "del sys.argv[:-2]; runpy.run_path(sys.argv[0])"
    )
    with Serve(
        tmp_path, target=["--", sys.executable, "-c", program, str(broken), *scripted(tmp_path)]
    ) as gateway:
        assert "exited with status 3" in readiness(gateway, "unready").text
        broken.unlink()
        assert readiness(gateway, "ready").status_code == 200
        assert gateway.children == []


def test_a_hung_server_delays_no_probe_and_no_other_check(tmp_path):
    with Upstream() as remote:
        servers = {"hung": scripted(tmp_path, methods={"initialize": []}), "remote": remote.url}
        patient = hastened("transports.client.http.health", _START_SECONDS=600)
        with Serve(tmp_path, target=configured(tmp_path / "c.toml", servers), program=patient) as gateway:
            first = get(gateway, "/readyz")
            assert (first.status_code, first.json()["status"]) == (503, "starting")
            degraded = readiness(gateway, "degraded")
            assert degraded.status_code == 200
            assert degraded.json()["servers"] == {"hung": "is being checked", "remote": "ok"}
            remote.status = 503
            eventually(lambda: "503" in get(gateway, "/readyz").json()["servers"]["remote"])
            [child] = gateway.children
    assert not is_alive(child.pid)


def test_metrics_count_requests_changes_and_bytes(gateway):
    series = (
        ("requests_total", {"server": "127.0.0.1", "method": "tools/call", "outcome": "result"}),
        ("request_seconds_count", {"method": "tools/call"}),
        ("changes_total", {"kind": "relabel", "type": "image/jpeg", "applied": "true"}),
    )
    before = [measured(gateway, name, **labels) for name, labels in series]
    sent = measured(gateway, "bytes_total", direction="to_client")
    size = len(call(gateway).content)
    assert [measured(gateway, name, **labels) - 1 for name, labels in series] == before
    assert measured(gateway, "bytes_total", direction="to_client") == sent + size


def test_metrics_count_workers_and_the_store_and_bound_their_labels(tmp_path):
    content = (
        samples.image(samples.flat("BMP"), "image/bmp"),
        samples.blob(b"\0\1\2", "application/x-made-up"),
    )
    with (
        Upstream(*content) as upstream,
        Serve(tmp_path, "content.link_types=application/x-made-up", target=[upstream.url]) as gateway,
    ):
        call(gateway)
        call(gateway, "invented/method")
        assert (measured(gateway, "workers"), measured(gateway, "store_writes_total")) == (1, 2)
        assert measured(gateway, "store_bytes") > len(samples.flat("BMP"))
        assert measured(gateway, "requests_total", method="other") == 1
        assert measured(gateway, "changes_total", type="other") == 1
        assert not any(word in get(gateway, "/metrics").text for word in ("invented", "made-up", "photo"))


def test_a_json_log_has_one_line_a_change_and_no_payload(gateway):
    tool = 'two\nlines "quoted"'
    with Web(gateway.url) as web:
        web.post("tools/call", {"name": tool})
    lines = [json.loads(line) for line in gateway.log.splitlines()]
    [change] = (line for line in lines if line.get("tool") == tool)
    assert (
        change.items()
        >= {"event": "changed", "kind": "relabel", "type": "image/jpeg", "was": "image/png"}.items()
    )
    assert MISLABELLED["data"][:40] not in gateway.log


def test_spans_join_the_callers_trace_whose_context_passes_on(tmp_path):
    in_header, in_body, parent = "1" * 32, "2" * 32, "3" * 16
    with Recorder() as collector, Upstream(MISLABELLED) as upstream:
        env = os.environ | {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.origin}/v1/traces"}
        with Signalled(tmp_path, "log.traces=true", target=[upstream.url], env=env) as gateway:
            call(gateway, headers={"traceparent": f"00-{in_header}-{parent}-01"})
            call(
                gateway,
                "tools/call",
                {"name": "photo", "_meta": {"traceparent": f"00-{in_body}-{parent}-01"}},
            )
    spans = [
        span
        for export in collector.received
        for resource in ExportTraceServiceRequest.FromString(export.body).resource_spans
        for span in resource.scope_spans[0].spans
    ]
    assert [
        (each.name, each.trace_id.hex(), each.parent_span_id.hex(), each.events[0].name) for each in spans
    ] == [("tools/call", trace, parent, "changed") for trace in (in_header, in_body)]
    first, second = (each for each in upstream.received if b"tools/call" in each.body)
    assert first.headers["traceparent"] == f"00-{in_header}-{parent}-01"
    assert f"00-{in_body}-{parent}-01".encode() in second.body


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        (["--host=0.0.0.0"], 2),
        (["--host=::"], 2),
        (["--host=localhost.test"], 2),
        (["--host=0.0.0.0", "auth.tokens=a-static-token"], WOULD_BIND),
        (["--host=0.0.0.0", "auth.none=true"], WOULD_BIND),
        (["--host=0.0.0.0", "forward_auth=true"], WOULD_BIND),
    ],
)
def test_a_public_address_without_auth_is_refused_before_any_bind(tmp_path, upstream, settings, status):
    command = [sys.executable, "-c", NEVER_BINDING, "serve", *options(tmp_path, *settings), upstream.url]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, "set auth.tokens" in ended.stderr) == (status, status == 2)


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"AWS_ALLOW_HTTP": "maybe"}, "AWS_* variable"),
        ({"AWS_ACCESS_KEY_ID": "key\n"}, "AWS_* variable"),
    ],
)
def test_a_malformed_variable_for_the_bucket_stops_the_start(tmp_path, upstream, variables, reason):
    env = {
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "the-buckets-secret",
        "AWS_ALLOW_HTTP": "true",
    }
    env |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"} | variables
    command = [*GATEWAY, "serve", "--port", "0", "--set", "store.url=s3://bucket", upstream.url]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=env)
    assert (ended.returncode, reason in ended.stderr.splitlines()[-1]) == (2, True)
    assert "the-buckets-secret" not in ended.stderr


def test_a_replica_starts_and_serves_while_its_bucket_is_silent(tmp_path):
    quick = hastened("store.bucket", _ANSWER_SECONDS=0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, http_server(tmp_path, "sdk.py", "json") as server:
        env = os.environ | {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "the-buckets-secret"}
        env |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "AWS_ALLOW_HTTP": "true"}
        settings, target = ("store.url=s3://bucket", "auth.tokens=ada,bob"), [f"{server.origin}/mcp"]
        with Serve(tmp_path, *settings, target=target, env=env, program=quick) as gateway:
            eventually(lambda: "does not answer" in readiness(gateway, "degraded").json()["store"])
            (web := Web(gateway.url)).http.headers.update(bearer("ada"))
            with web:
                assert web.post("ping").json()["result"] == {}
                assert web.post("ping", headers=bearer("bob")).status_code == 503
    assert ("store failed" in gateway.log, "the-buckets-secret" in gateway.log) == (True, False)


def test_the_admin_port_alone_serves_metrics_and_readiness_and_serves_no_client(tmp_path, upstream):
    with Signalled(tmp_path, "http.admin_port=0", target=[upstream.url]) as gateway:
        admin = "http://127.0.0.1:" + re.search(r"admin_port=(\d+)", gateway.log)[1]
        eventually(lambda: httpx2.get(f"{admin}/readyz").status_code == 200)
        for path, public in (("/healthz", 200), ("/readyz", 404), ("/metrics", 404), ("/metrics/", 404)):
            assert get(gateway, path).status_code == public
            assert httpx2.get(admin + path, follow_redirects=True).status_code == 200
        assert call(gateway).status_code == 200
        assert httpx2.post(f"{admin}/mcp", json=request(1, "ping")).status_code == 404
        gateway.ask_to_stop()
        assert gateway.process.wait(PATIENCE) == 0


def test_denials_are_counted_and_a_refused_name_is_logged_once(tmp_path, upstream):
    with Serve(tmp_path, "auth.tokens=a-token", target=[upstream.url]) as gateway:
        assert 'denials_total{status="401"} 0' in get(gateway, "/metrics").text
        for headers in ({}, {"host": "a.svc"}, {"host": "a.svc"}, {"origin": "https://b.test"}):
            call(gateway, headers=headers)
        assert [measured(gateway, "denials_total", status=each) for each in ("401", "403", "421")] == [
            1,
            1,
            2,
        ]
        assert measured(gateway, "build_info", version=__version__) == 1
    assert gateway.log.count('cause="not in http.allowed_hosts" host=a.svc') == 1
    assert gateway.log.count("origin=https://b.test") == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "media.test", "origin": "https://media.test"}, 200),
        ({"host": "localhost:1", "origin": "http://[::1]:2"}, 200),
        ({"origin": "https://app.test"}, 200),
        ({"host": "rebound.test"}, 421),
        ({"host": "127.0.0.1.rebound.test"}, 421),
        ({"host": "localhost@rebound.test"}, 421),
        ({"origin": "null"}, 403),
        ({"origin": "http://app.test"}, 403),
        ({"origin": "http://localhost.rebound.test"}, 403),
    ],
)
def test_host_and_origin_are_checked(gateway, headers, status):
    assert call(gateway, headers=headers).status_code == status
    assert get(gateway, "/healthz", **headers).status_code == 200
    assert get(gateway, "/metrics", **headers).status_code == status


def test_a_public_address_takes_any_host_until_one_is_named_and_no_origin():
    unnamed, named = Guard(Http(host="0.0.0.0")), Guard(Http(host="0.0.0.0", allowed_hosts=("media.test",)))
    unnamed.check("any.test", None)
    named.check("media.test:8080", None)
    with pytest.raises(Rejection, match="Host"):
        named.check("any.test", None)
    with pytest.raises(Rejection, match="Origin"):
        unnamed.check("any.test", "http://localhost")


def test_cors_opens_only_to_allowed_origins(gateway):
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization, mcp-name",
    }
    allowed, other = (
        httpx2.options(gateway.url, headers=asking | {"origin": origin})
        for origin in ("https://app.test", "https://else.test")
    )
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, "https://app.test")
    assert "access-control-allow-origin" not in other.headers
    exposed = call(gateway, headers={"origin": "https://app.test"}).headers["access-control-expose-headers"]
    assert "mcp-session-id" in exposed


def test_sigterm_finishes_requests_in_flight_and_takes_no_new_ones(tmp_path):
    with (
        Held(MISLABELLED) as upstream,
        Signalled(tmp_path, target=[upstream.url]) as gateway,
        ThreadPoolExecutor() as pool,
    ):
        answer = pool.submit(call, gateway)
        eventually(lambda: upstream.received)
        gateway.ask_to_stop()
        eventually(lambda: not is_listening(port_of(gateway)))
        upstream.is_holding = False
        assert answer.result().json()["result"]["content"][0]["mimeType"] == "image/jpeg"
        assert gateway.process.wait(PATIENCE) == 0


def test_sigterm_answers_connections_that_were_still_queued(tmp_path, upstream):
    body = json.dumps(request(1, "ping"))
    head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    with Signalled(tmp_path, target=[upstream.url]) as gateway:
        get(gateway, "/healthz")
        (process := psutil.Process(gateway.process.pid)).suspend()
        queued = [socket.create_connection(("127.0.0.1", port_of(gateway)), PATIENCE) for _ in range(20)]
        for connection in queued:
            connection.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        gateway.ask_to_stop()
        process.resume()
        for connection in queued:
            with connection:
                assert connection.recv(12) == b"HTTP/1.1 200"


def test_sigterm_ends_open_streams_and_child_processes(tmp_path):
    with (
        Signalled(tmp_path, "http.drain_seconds=0") as gateway,
        Web(gateway.url) as web,
        web.listen() as events,
    ):
        [child] = gateway.children
        gateway.ask_to_stop()
        assert list(events) == []
        assert gateway.process.wait(PATIENCE) == 0
        assert not is_alive(child.pid)


@pytest.mark.parametrize(("seconds", "signals"), [(0.2, 1), (0, 2)])
def test_a_request_that_outlasts_the_drain_is_cut_off(tmp_path, seconds, signals):
    with Signalled(tmp_path, f"http.drain_seconds={seconds}") as gateway, ThreadPoolExecutor() as pool:
        answer = pool.submit(call, gateway, "ping", script=[["stderr", "working"]])
        eventually(lambda: "working" in gateway.log)
        [child] = gateway.children
        for _ in range(signals):
            gateway.ask_to_stop()
            eventually(lambda: "draining" in gateway.log)
        assert isinstance(answer.exception(), httpx2.TransportError)
        assert gateway.process.wait(PATIENCE) == 0
        assert "cut off requests=1" in gateway.log
        assert not is_alive(child.pid)


def test_overload_gets_a_503_until_memory_is_free_again(tmp_path):
    large = {"name": "photo", "arguments": {"text": "x" * 400_000}}
    quick = hastened("protocol.framing", _CLIENT_WAIT_SECONDS=0.2)
    with (
        Held() as upstream,
        Serve(tmp_path, "capacity.inflight_bytes=300_000", target=[upstream.url], program=quick) as gateway,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(call, gateway, "tools/call", large)
        eventually(lambda: upstream.received)
        refused = call(gateway, "ping", large, id=7)
        assert (refused.status_code, refused.json()["id"]) == (503, 7)
        assert int(refused.headers["retry-after"]) > 0
        assert measured(gateway, "inflight_bytes") > 400_000
        assert call(gateway, "ping").status_code == 200
        ready = readiness(gateway, "overloaded")
        assert (ready.status_code, ready.json()["overload"]) == (503, "capacity.inflight_bytes")
        assert measured(gateway, "refusals_total", limit="capacity.inflight_bytes") == 1
        assert "capacity.inflight_bytes reached" in gateway.log
        upstream.is_holding = False
        assert first.result().status_code == 200
        assert eventually(lambda: call(gateway, "ping", large).status_code == 200)
        eventually(lambda: measured(gateway, "inflight_bytes") == 0)


def test_secrets_reach_no_child_upstream_or_log(tmp_path):
    token, key, other = "secret-of-the-client", "secret-of-the-upstream", "secret-of-another-server"
    command, *args = scripted(tmp_path)
    with Upstream(samples.image(samples.flat("BMP"), "image/bmp")) as upstream:
        (file := tmp_path / "config.toml").write_text(f"""
            auth.tokens = ["${{TOKEN}}"]
            servers.process = {{ command = {json.dumps(command)}, args = {json.dumps(args)} }}
            servers.other = {{ command = {json.dumps(command)}, env.KEY = "${{OTHER}}" }}
            servers.remote = {{ url = "{upstream.url}?key=${{KEY}}", headers.X-Api-Key = "${{KEY}}" }}
        """)
        env = os.environ | {"TOKEN": token, "COPY": token, "KEY": key, "OTHER": other, "PLAIN": "kept"}
        with Serve(tmp_path, "log.level=debug", target=["--config", str(file)], env=env) as gateway:

            def ask(server, **named):
                with Web(f"{gateway.origin}/{server}/mcp", STATELESS) as web:
                    return web.post(*CALL, headers=bearer(token) | {"cookie": token}, **named)

            assert ask("process", script=[["report", None]]).json()["result"]["env"]["PLAIN"] == "kept"
            assert ask("remote").json()["result"]["content"][0]["mimeType"] != "image/bmp"
            environments = [child.environ() for child in gateway.children]
            upstream.status = 401
            refused = ask("remote")
    assert len(environments) == 2  # the server and a worker
    assert "secret-of" not in repr(environments) + gateway.log + refused.text
    assert (refused.status_code, "HTTP 401" in refused.text) == (200, True)  # the client's token was good
    assert all(each.headers["x-api-key"] == key for each in upstream.received)
    assert token not in repr(upstream.received)
