"""A program that holds `Gateway` and the SDK's client: `python embedded.py PROFILE SETTINGS_JSON COMMAND...`.

It takes requests on stdin, and adds to each result the `seconds` that the SDK's call took inside it.
"""

import asyncio
import json
import sys
import time
from typing import Any

import anyio
import mcp

from mcp_media_gateway import Gateway


async def answer(client: mcp.Client, method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {}
    began = time.perf_counter()
    result = await (client.list_tools() if method == "tools/list" else client.call_tool(**params))
    seconds = time.perf_counter() - began
    return result.model_dump(mode="json", by_alias=True, exclude_none=True) | {"seconds": seconds}


async def main(profile: str, settings: str, command: str, *args: str) -> None:
    server = mcp.StdioServerParameters(command=command, args=list(args))
    async with (
        Gateway(profile=profile, settings=json.loads(settings)) as gateway,
        mcp.Client(gateway.wrap(server)) as client,
    ):
        async for line in anyio.wrap_file(sys.stdin):
            if "id" in (request := json.loads(line)):
                result = await answer(client, request["method"], request["params"])
                print(json.dumps({"id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
