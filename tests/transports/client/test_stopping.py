"""Ending servers' processes, in crowds and where the system will not tell of them."""

import sys
from collections import Counter

import pytest

from tests import samples
from tests.harness import Run, Serve, eventually, initialize, is_alive, patched, reply, sending, stored_uris
from tests.transports.client.test_stdio import STUBBORN
from tests.web import Web

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there a job holds the processes")

CROWD = 45  # more than the threads that the store shares with others
# Each look at a process's environment is written down, and lasts for as long as the file `gate` exists.
WATCHED = """
import os, time, psutil
from mcp_media_gateway.system import descendants
descendants._KEEP_SECONDS = 600
environ = psutil.Process.environ
def watched(process):
    with open({looks!r}, "a") as looks:
        print(process.pid, file=looks)
    while os.path.exists({gate!r}):
        time.sleep(0.05)
    return environ(process)
psutil.Process.environ = watched
"""
FAILING = """
import psutil
def fail(*_):
    raise SystemError
psutil.{name} = fail
"""


def test_a_crowd_of_ending_sessions_holds_up_nobody_and_reads_each_process_once(tmp_path):
    looks, gate = tmp_path / "looks", tmp_path / "gate"
    program = patched(WATCHED.format(looks=str(looks), gate=str(gate)))
    script = [sending(tmp_path, reply({"content": [samples.blob(samples.pdf(), "application/pdf")]}))]
    with (
        Serve(tmp_path, "content.link_types=application/pdf", program=program) as gateway,
        Web(gateway.url) as bystander,
    ):
        [uri] = stored_uris(bystander.post("tools/call", {"name": "tool"}, script).json())
        staying, sessions = gateway.children, []
        for _ in range(CROWD):
            sessions.append(bystander.post("initialize", initialize()).headers["mcp-session-id"])
        gate.touch()
        try:
            for session in sessions:
                bystander.http.delete(gateway.url, headers={"mcp-session-id": session}).raise_for_status()
            eventually(looks.exists)
            assert "result" in bystander.post("resources/read", {"uri": uri}).json()
        finally:
            gate.unlink()
        eventually(lambda: gateway.children == staying)
        counts = Counter(looks.read_text().split())
    assert (len(counts) > CROWD, max(counts.values())) == (True, 1)


@pytest.mark.parametrize("name", ["Process.environ", "Process.status"])
def test_the_tree_ends_although_psutil_raises_system_error(tmp_path, name):
    with Run(tmp_path, program=patched(FAILING.format(name=name))) as gateway:
        gateway.ask("ping", script=[["spawn", STUBBORN], sending(tmp_path, reply({}))])
        tree = [child.pid for child in gateway.children]
        gateway.process.stdin.close()
        assert (gateway.process.wait(20), len(tree)) == (0, 2)
        eventually(lambda: not any(map(is_alive, tree)))


def test_a_server_ends_although_no_process_can_be_listed(tmp_path):
    stubborn, program = ["--", sys.executable, "-c", STUBBORN], patched(FAILING.format(name="pids"))
    with Run(tmp_path, revision=None, target=stubborn, program=program) as gateway:
        [child] = eventually(lambda: gateway.children)
        gateway.process.stdin.close()
        assert (gateway.process.wait(20), is_alive(child.pid)) == (0, False)
