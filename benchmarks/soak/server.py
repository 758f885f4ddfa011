"""The prebuilt server, made slow. It echoes each call's `mark` in progress and in the result.

A client's name, or a cursor, picks the file of that name as the list of tools.
With MAY_HANG set, it answers nothing while the file HANG exists.
"""

import json
import os
import sys
import time
from collections.abc import Iterator

from benchmarks import server
from benchmarks.serving import Request, serve
from benchmarks.wire import Parts

HANG, MAY_HANG = "hang", "SOAK_MAY_HANG"

_tools = ""


def answer(request: Request) -> Iterator[Parts]:
    global _tools
    while MAY_HANG in os.environ and os.path.exists(f"{sys.argv[1]}/{HANG}"):
        time.sleep(0.25)
    params = request.get("params", {})
    if os.path.isfile(f"{sys.argv[1]}/{params.get('clientInfo', {}).get('name')}"):
        _tools = params["clientInfo"]["name"]
    if request["method"] == "tools/list":
        yield server.response(request, server.prebuilt(params.get("cursor", _tools or sys.argv[2])))
    elif request["method"] == "tools/call":
        yield from _call(request, params["arguments"], params.get("_meta", {}).get("progressToken"))
    else:
        yield from server.answer(request)


def _call(request: Request, arguments: Request, token: object) -> Iterator[Parts]:
    mark = arguments.get("mark", "")
    if token is not None:
        progress = {"progressToken": token, "progress": 1, "message": mark}
        notification = {"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}
        yield [json.dumps(notification).encode()]
    time.sleep(arguments.get("delay", 0))
    opening = b'{"resultType":"complete","_meta":{"mark":"%s"},' % mark.encode()
    yield server.response(request, opening, memoryview(server.prebuilt(arguments["name"]))[1:])


if __name__ == "__main__":
    serve(answer, server.port(), is_slow=True)
