"""One server for every transport. As a program it serves stdio, or HTTP on the port that it is given."""

import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from pydantic import BaseModel, Field

events = []


@asynccontextmanager
async def lifespan(_):
    yield
    await anyio.sleep(0.01)
    events.append("ended")


server = MCPServer("files", log_level="ERROR", lifespan=lifespan)


@server.tool(structured_output=False)
async def read(path: str, ctx: Context) -> types.EmbeddedResource:
    await ctx.report_progress(1, 1)  # so that over HTTP the answer is an event of a stream
    blob = Image(data=Path(path).read_bytes()).to_image_content().data
    return types.EmbeddedResource(resource=types.BlobResourceContents(uri=Path(path).as_uri(), blob=blob))


@server.tool()
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
async def wait(ctx: Context) -> str:
    await ctx.report_progress(0, 1)
    await anyio.sleep_forever()


class Name(BaseModel):
    name: str


def asked() -> Elicit[Name]:
    return Elicit("Who?", Name)


@server.tool()
def greet(who: Annotated[Name, Resolve(asked)]) -> str:
    return f"Hello, {who.name}"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
