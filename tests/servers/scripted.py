"""A stdio server that sends exactly what a test tells it to, however wrong.

Its argument is a JSON file with `capabilities`, `tools`, `resources` (by URI), `scripts` (by tool) and
`methods` (scripts by method).
A request may carry its own script in `params._meta.script`: a list of steps, each a name and a value.
"""

import base64
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

setup = json.loads(Path(sys.argv[1]).read_bytes()) if len(sys.argv) > 1 else {}
received = []
output = threading.Lock()


def write(line):
    with output:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def answer(request, **reply):
    write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode() + b"\n")


def play(request, script):
    token = request["params"].get("_meta", {}).get("progressToken")
    for step, value in script:
        if step == "send":
            text = Path(value).read_bytes().replace(b'"$ID"', json.dumps(request["id"]).encode())
            write(text.replace(b'"$TOKEN"', json.dumps(token).encode()))
        elif step == "sleep":
            time.sleep(value)
        elif step == "save":
            Path(value[0]).write_bytes(base64.b64decode(value[1]))
        elif step == "exit":
            os._exit(value)
        elif step == "stderr":
            print(value, file=sys.stderr, flush=True)
        elif step == "spawn":
            subprocess.Popen([sys.executable, "-c", value], start_new_session=True)
        elif step == "report":
            lines = [base64.b64encode(line).decode() for line in received]
            answer(request, result={"pid": os.getpid(), "env": dict(os.environ), "received": lines})


def handle(request):
    method, params = request.get("method"), request.get("params") or {}
    if method is None or "id" not in request:
        return
    capabilities = setup.get("capabilities", {"tools": {}})
    script = params.get("_meta", {}).get("script", setup.get("scripts", {}).get(str(params.get("name"))))
    script = setup.get("methods", {}).get(method, script)
    if script is not None:
        threading.Thread(target=play, args=(request, script), daemon=True).start()
    elif method == "initialize":
        info = {"name": "scripted", "version": "1", "icons": [{"src": "data:image/png;base64,AAAA"}]}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": capabilities}
        answer(request, result=result | {"serverInfo": info})
    elif method == "tools/list" and "tools" in capabilities:
        answer(request, result={"tools": setup.get("tools", [])})
    elif method == "resources/read" and params["uri"] in setup.get("resources", {}):
        if contents := setup["resources"][params["uri"]]:
            answer(request, result={"contents": contents})
    elif method in ("ping", "resources/subscribe"):
        answer(request, result={})
    else:
        answer(request, error={"code": -32601, "message": "Method not found"})


for line in sys.stdin.buffer:
    received.append(line)
    message = json.loads(line.decode(errors="replace"))
    for each in message if isinstance(message, list) else [message]:
        handle(each)
