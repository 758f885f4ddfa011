"""Merged servers that start slowly, hang or fail."""

import json
import sys
import time

from tests.harness import STATELESS, eventually, hastened, request, scripted
from tests.layers.test_merge import DEAD, merged, names_in, received, tools
from tests.servers.threaded import Upstream

HUNG = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]


def after(seconds, server):
    """The command of a scripted server that needs this long to start."""
    program = f"import runpy, sys, time; time.sleep({seconds}); del sys.argv[0]; runpy.run_path(sys.argv[0])"
    return [sys.executable, "-S", "-c", program, *server[-2:]]


def listed(run):
    """The tools' names, whatever notifications come first."""
    id = run.start("tools/list")
    return names_in(eventually(lambda: (each := run.receive()).get("id") == id and each))


class Flaky(Upstream):
    """Fails its list of tools with `code`, while that is set."""

    def __init__(self):
        super().__init__()
        self.result, self.code = {"tools": tools("t")}, None

    def answer(self, request):
        if self.code is None:
            return super().answer(request)
        error = {"code": self.code, "message": "Not now"}
        return 200, {"jsonrpc": "2.0", "id": json.loads(request.body)["id"], "error": error}


def test_the_first_list_waits_for_a_server_that_is_starting(tmp_path):
    server = scripted(tmp_path, tools=tools("t"))
    hasty = hastened("layers.merge.member", WAIT_SECONDS=0.1)
    for revision in ("2025-11-25", STATELESS):
        servers = {"late": after(1, server), "dead": DEAD, "well": server}
        with merged(tmp_path, revision=revision, program=hasty, **servers) as run:
            began = time.monotonic()
            assert names_in(run.ask("tools/list")) == ["late__t", "well__t"]
            assert time.monotonic() - began < 20, "it waited for the dead one"
            [omission] = (line for line in run.log.splitlines() if "left out" in line)
            assert "dead" in omission


def test_a_server_that_hangs_in_its_handshake_is_left_out_and_its_calls_are_answered(tmp_path):
    hasty = hastened("layers.merge.member", WAIT_SECONDS=0.5, START_SECONDS=1)
    with merged(tmp_path, program=hasty, hung=HUNG, well=scripted(tmp_path, tools=tools("t"))) as run:
        error = run.ask("tools/call", {"name": "hung__t"})["error"]
        assert error == {"code": -31000, "message": 'Server "hung" has not answered the handshake'}
        eventually(lambda: listed(run) == ["well__t"])
        assert any("left out" in line and "hung" in line for line in run.log.splitlines())


def test_a_server_that_starts_late_gets_the_log_level(tmp_path):
    late = after(1, scripted(tmp_path, capabilities={"tools": {}, "logging": {}}))
    hasty = hastened("layers.merge.member", WAIT_SECONDS=0.1)
    with merged(tmp_path, program=hasty, late=late, mute=scripted(tmp_path)) as run:
        run.ask("logging/setLevel", {"level": "error"})
        got = received(run, "late")
        assert [each["params"] for each in got if each["method"] == "logging/setLevel"] == [
            {"level": "error"}
        ]
        assert "setLevel" not in repr(received(run, "mute"))


def test_the_last_list_stays_when_the_next_one_fails(tmp_path):
    with Flaky() as server, merged(tmp_path, revision=STATELESS, flaky=server.url, dead=DEAD) as run:
        assert listed(run) == ["flaky__t"]
        for server.code, server.status in (-32603, 200), (None, 503), (None, 401):
            assert listed(run) == ["flaky__t"]
        assert any("not listed" in line and "flaky" in line for line in run.log.splitlines())
        server.status, server.result = 200, {"tools": tools("u")}
        eventually(lambda: listed(run) == ["flaky__u"])


def test_many_failed_lists_leave_one_loop_of_retries(tmp_path):
    hasty = hastened("layers.merge.member", _PAUSE_SECONDS=(0.2,))
    with Flaky() as server:
        server.code = -32603
        with merged(tmp_path, revision=STATELESS, program=hasty, flaky=server.url, dead=DEAD) as run:
            lists = (request(id, "tools/list", revision=STATELESS) for id in range(20))
            run.send("\n".join(map(json.dumps, lists)).encode())
            assert [names_in(run.receive()) for _ in range(20)] == [[]] * 20
            began, before = time.monotonic(), len(server.received)
            eventually(lambda: len(server.received) >= before + 6)
            assert time.monotonic() - began > 0.7
