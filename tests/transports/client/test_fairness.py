"""What one client does, or fails to do, costs no other, and loses nothing of its own."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import httpx2
import psutil
import pytest

from tests.harness import (
    GATEWAY,
    PATIENCE,
    STATELESS,
    Serve,
    eventually,
    hastened,
    initialize,
    is_alive,
    options,
    reply,
    request,
    scripted,
    sending,
    stored_uris,
)
from tests.samples import text
from tests.servers.threaded import bearer
from tests.signalled import Signalled
from tests.transports.client.test_http import BOTH, progress, report
from tests.transports.client.test_operations import get, measured, port_of
from tests.web import Web

LARGE = {"content": [text("word " * 400_000)]}
WITH_PROGRESS = {"name": "t", "_meta": {"progressToken": 1}}
TOKENS = ("the-greedy-callers-token", "the-modest-callers-token")


@pytest.mark.parametrize("revision", BOTH)
def test_a_large_result_is_fitted_to_an_event_only_for_a_client_that_would_refuse_it(tmp_path, revision):
    script = [sending(tmp_path, progress("1"), reply(LARGE))]
    with Serve(tmp_path) as served, Web(served.url, revision) as web:
        assert (
            web.post("tools/call", WITH_PROGRESS, [sending(tmp_path, reply(LARGE))]).json()["result"] == LARGE
        )
        with web.stream("tools/call", WITH_PROGRESS, script) as events:
            _, fitted = events
        assert stored_uris(fitted)
        whole = web.post("tools/call", WITH_PROGRESS, script, headers={"user-agent": "node"})
        assert json.dumps(LARGE) in whole.text
        eventually(lambda: measured(served, "inflight_bytes") == 0)


def test_repair_never_fits_a_result_to_an_event(tmp_path):
    with Serve(tmp_path, "--profile=repair") as served, Web(served.url) as web:
        whole = web.post("tools/call", WITH_PROGRESS, [sending(tmp_path, progress("1"), reply(LARGE))])
    assert json.dumps(LARGE) in whole.text


def test_silence_is_no_reason_to_stream_and_what_follows_takes_the_get_stream(tmp_path):
    impatient = hastened("transports.client.http.responses", _SILENCE_SECONDS=0)
    asking = {"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": {}}
    with (
        Serve(tmp_path, program=impatient) as inner,
        Serve(tmp_path, target=[inner.url], program=impatient) as outer,
    ):
        for served in (inner, outer):
            with Web(served.url) as web, web.listen() as events:
                silent = web.http.send(web._request("tools/call", WITH_PROGRESS, [], id=5), stream=True)
                assert silent.headers["content-type"] == "application/json"
                script = [sending(tmp_path, reply({}), asking, reply(LARGE) | {"id": 5})]
                web.post("ping", script=script)
                assert json.loads(silent.read())["result"] == LARGE
                assert next(events)["method"] == asking["method"]


def test_lists_of_idle_sessions_are_not_in_flight(tmp_path):
    tools = [{"name": "t", "description": "word " * 100_000}]
    with Serve(tmp_path, "capacity.inflight_bytes=600000", tools=tools) as served, ExitStack() as sessions:
        for _ in range(4):
            assert (
                sessions.enter_context(Web(served.url)).post("tools/list").json()["result"]["tools"] == tools
            )
        eventually(lambda: measured(served, "inflight_bytes") == 0)
        assert measured(served, "sessions") == 4


@pytest.mark.parametrize("seconds", [0.2, 1000])
def test_a_stalled_upload_times_out_and_small_requests_pass_meanwhile(tmp_path, seconds):
    program = hastened("transports.client.http.request", _READ_SECONDS=seconds)
    head = (
        b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 999999"
    )
    with Serve(tmp_path, "capacity.inflight_bytes=200000", program=program) as served:
        with socket.create_connection(("127.0.0.1", port_of(served)), PATIENCE) as stalled:
            stalled.sendall(head + b"\r\n\r\n" + b" " * 400_000)
            if seconds < 1:
                assert stalled.recv(12) == b"HTTP/1.1 408"
            else:
                eventually(lambda: measured(served, "inflight_bytes") == 400_000)
                with Web(served.url) as web:
                    assert web.post("ping").json()["result"] == {}
        eventually(lambda: measured(served, "inflight_bytes") == 0)


def test_at_the_cap_the_longest_idle_session_of_the_largest_holder_goes(tmp_path):
    with (
        Serve(tmp_path, "http.max_sessions=4", f"auth.tokens={','.join(TOKENS)}") as served,
        ExitStack() as stack,
    ):

        def session(token):
            web = Web(served.url)
            web.http.headers.update(bearer(token))
            return stack.enter_context(web)

        def occupy(web):
            script = [sending(tmp_path, progress("1"))]
            next(stack.enter_context(web.stream("ping", WITH_PROGRESS, script, id="open")))

        greedy, modest = TOKENS
        oldest, busy, idle, newer = map(session, (modest, greedy, greedy, greedy))
        occupy(busy)
        pid = report(idle)["pid"]
        newer.post("ping")
        latest = session(modest)
        assert [each.post("ping").status_code for each in (oldest, busy, idle, newer)] == [200, 200, 404, 200]
        assert not is_alive(pid)
        assert (measured(served, "session_evictions_total"), "session evicted" in served.log) == (1, True)

        for web in (oldest, newer, latest):
            occupy(web)
        refused = httpx2.post(served.url, json=request(1, "initialize", initialize()), headers=bearer(greedy))
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert get(served, "/readyz").json()["overload"] == "http.max_sessions"
        served.process.kill()


def test_a_session_outlives_the_idle_time_while_its_task_runs(tmp_path):
    task = {"taskId": "1", "status": "working", "ttl": None}
    with Serve(tmp_path, "http.idle_seconds=2") as served, Web(served.url) as working:
        pid = report(working)["pid"]
        working.post("tools/call", {"name": "t"}, [sending(tmp_path, reply({"task": task}))])
        with Web(served.url) as idle:
            later = report(idle)["pid"]
        eventually(lambda: not is_alive(later))
        done = [sending(tmp_path, reply(task | {"status": "completed"}))]
        assert working.post("tasks/get", {"taskId": "1"}, done).status_code == 200
        eventually(lambda: not is_alive(pid))


def test_a_drain_ends_a_subscription_with_its_result(tmp_path):
    with (
        Signalled(tmp_path) as served,
        Web(served.url, STATELESS) as web,
        web.stream(
            "subscriptions/listen", WITH_PROGRESS, [sending(tmp_path, progress("1"))], id="s"
        ) as events,
    ):
        served.ask_to_stop()
        _, last = events
    assert (last["id"], last["result"]["_meta"]) == ("s", {"io.modelcontextprotocol/subscriptionId": "s"})


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limits")
def test_serve_allows_itself_more_descriptors(tmp_path):
    with Serve(tmp_path, program=["sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", *GATEWAY]) as served:
        soft, hard = psutil.Process(served.process.pid).rlimit(psutil.RLIMIT_NOFILE)
    assert soft == min(hard, 65_536)


def test_what_a_server_wrote_before_it_exited_reaches_a_client_that_is_behind(tmp_path):
    """The client has closed its input, and reads only once the wait for an answer would be over."""
    answers = [reply({"a": "word " * (600_000 if id == 0 else 10)}) | {"id": id} for id in range(5)]
    script = [sending(tmp_path, *answers), ["exit", 0]]
    program = hastened("transports.client.stdio", _ANSWER_SECONDS=1)
    command = [*program, "run", *options(tmp_path), "--", *scripted(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as gateway:
        for id in range(5):
            gateway.stdin.write(
                json.dumps(request(id, "ping", script=script if id == 4 else [])).encode() + b"\n"
            )
        gateway.stdin.flush()
        gateway.stdout.peek(1)
        eventually(lambda: not psutil.Process(gateway.pid).children())
        gateway.stdin.write(b'{"jsonrpc":"2.0","method":"too/late"}\n')
        gateway.stdin.close()
        with pytest.raises(subprocess.TimeoutExpired):
            gateway.wait(2)
        assert list(map(json.loads, gateway.stdout)) == answers
        assert gateway.wait(PATIENCE) == 0
