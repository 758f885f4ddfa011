"""Codex lists its tools once, so a merged server that starts slowly must be in the first list.

The test runs this file as a program, in namespaces of its own.
"""

import dataclasses
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients import checks, programs
from tests.clients.cases import Case
from tests.clients.media import SENTENCE
from tests.clients.servers import READ_ONLY
from tests.harness import configured, options, reply, scripted, sending
from tests.layers.test_merge_starting import DEAD, HUNG, after
from tests.samples import text

pytestmark = pytest.mark.outside


def test_codex_gets_a_slow_servers_tools_beside_one_that_hangs(tmp_path):
    scripts = {"say": [sending(tmp_path, reply({"content": [text(SENTENCE)]}))]}
    server = scripted(tmp_path, tools=[{"name": "say", **READ_ONLY}], scripts=scripts)
    servers = {"slow": after(12, server), "quick": server, "hung": HUNG, "dead": DEAD}
    gateway = [programs.GATEWAY, "run", *options(tmp_path), *configured(tmp_path / "c.toml", servers)]
    as_root = ["--map-root-user"] if os.getuid() else []
    unshare = ["unshare", *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    (home := tmp_path / "home").mkdir()
    verdicts = subprocess.check_output([*unshare, sys.executable, "-m", __name__, home, *gateway])
    assert [has_arrived for has_arrived, *_ in json.loads(verdicts).values()] == [True, True], verdicts


def codex_with_its_own_patience(url, servers):
    launch = programs.codex(url, servers, model="gpt-5.5")
    del launch.config["mcp_servers"]["merged"]["startup_timeout_sec"]
    return launch


def main(home, *gateway):
    import fcntl  # not at the top, since Windows collects this file too

    from tests.clients.conversation import IFF_UP, SIOCSIFFLAGS, Job, converse

    assert os.getpid() == 1, "only the test starts this"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    clients = programs.CLIENTS
    clients["codex"] = dataclasses.replace(clients["codex"], launch=codex_with_its_own_patience)
    names = ["slow__say", "quick__say"]
    cases = [Case(name, name, checks.words(), server="merged") for name in names]
    job = Job("codex", "direct", names, {"merged": list(gateway)}, None, None)
    json.dump(dict(converse(job, cases, Path(home))), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
