"""Plays a model to the manual's agent in one framework. It runs in namespaces of its own."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from tests import documents, samples
from tests.clients.conversation import IFF_UP, SIOCSIFFLAGS
from tests.clients.model import Model, Stopped
from tests.clients.programs import CLIENTS, KEY, TOOLS
from tests.embedded.examples import ROOT, python_blocks
from tests.harness import PATIENCE, stored_uris

# For each framework, a line of its example and its name for a model.
FRAMEWORKS = {
    "openai-agents": ("from agents import", "gpt-5.5"),
    "pydantic-ai": ("from pydantic_ai import", "openai-responses:gpt-5.5"),
}
# The frameworks are installed apart. Their folder comes last, so that the gateway keeps its own libraries.
PROGRAM = """
import asyncio, sys
sys.path.append({libraries!r})
{example}
from tests.embedded.server import server
asyncio.run(ask({model!r}, server, "Begin."))
"""


def start_agent(framework, model, home):
    line, name = FRAMEWORKS[framework]
    [example] = [block for block in python_blocks("docs/python.md") if line in block]
    [libraries] = TOOLS.glob("frameworks/lib/python3.*/site-packages")
    program = PROGRAM.format(libraries=str(libraries), example=example, model=name)
    env = {"HOME": str(home), "OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{model.url}/v1"}
    env["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    return subprocess.Popen([sys.executable, "-B", "-c", program], env=env, cwd=ROOT)


def play(framework, home):
    (report := home / "report.pdf").write_bytes(documents.pdf(["Sales rose.", "Costs fell."]))
    (drawing := home / "drawing.svg").write_bytes(samples.SVG)
    model = Model(CLIENTS[framework], home)
    agent = start_agent(framework, model, home)

    def report_end():
        model.requests.put(Stopped(f"the agent ended with status {agent.wait()}"))

    threading.Thread(target=report_end, daemon=True).start()
    model.begin()
    shown = model.call("files", "read", {"path": str(report)}).text
    assert "Sales rose." in shown, shown
    page = model.call("files", r"\w*read_stored", {"uri": stored_uris(shown)[0], "page": 2}).text
    assert "Costs fell." in page and "Sales rose." not in page, page
    [picture] = model.call("files", "read", {"path": str(drawing)}).pictures
    assert picture.format == "PNG"
    model.calls.put(None)  # its last answer
    assert agent.wait(PATIENCE) == 0


if __name__ == "__main__":
    assert os.getpid() == 1, "only its test starts this"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    play(sys.argv[1], Path(sys.argv[2]))
