"""Both versions of both SDKs' clients use four real servers through one endpoint, while a fifth is dead."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, types

from tests.harness import Serve, configured, hastened, http_server
from tests.outside.node import STATELESS_SERVER, TOOLS, program, typescript_client
from tests.samples import JPEG

pytestmark = pytest.mark.outside


def python_1(url, calls):
    if not (folder := TOOLS.with_name("python-sdk-1")).exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, "mcp==1.30.0"]
        subprocess.run(install, check=True)
    ran = subprocess.run(
        [sys.executable, "-S", "-P", Path(__file__).with_name("python_client.py")],
        input=json.dumps({"server": url, "calls": calls}).encode(),
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(ran.stdout)


def python_2(url, calls):
    async def elicited(_context, _params):
        return types.ElicitResult(action="accept", content={"name": "you"})

    async def use():
        async with Client(url, elicitation_callback=elicited) as client:
            await client.list_tools()
            return [(await client.call_tool(*call)).model_dump(by_alias=True) for call in calls]

    return anyio.run(use)


def typescript(sdk, path="/mcp", **options):
    def use(url, calls):
        given = {"capabilities": {"elicitation": {}}, **options}
        found = typescript_client(url.replace("/mcp", path), *calls, sdk=sdk, options=given)
        return [answer["result"] for answer in found["answers"]]

    return use


CLIENTS = {
    "Python 1": python_1,
    "Python 2": python_2,
    "TypeScript 1": typescript(1),
    "TypeScript 1 over HTTP+SSE": typescript(1, "/sse"),
    "TypeScript 2": typescript(2),
    "TypeScript 2, probing": typescript(2, versionNegotiation={"mode": "auto"}),
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("merged")
    (folder / "a.png").write_bytes(JPEG)
    with http_server(folder, "sdk.py", "streamable-http") as remote:
        servers = {
            "files": [*program("mcp-server-filesystem"), str(folder)],
            "everything": [*program("mcp-server-everything"), "stdio"],
            "new": [*STATELESS_SERVER, "stdio"],
            "web": f"{remote.origin}/mcp",
            "dead": [sys.executable, "-S", "-c", "raise SystemExit(3)"],
        }
        patient = hastened("layers.merge.member", WAIT_SECONDS=20)
        with Serve(folder, target=configured(folder / "c.toml", servers), program=patient) as served:
            served.picture = str(folder / "a.png")
            yield served


@pytest.mark.parametrize("use", CLIENTS.values(), ids=CLIENTS)
def test_a_client_uses_them_all(gateway, use):
    calls = [
        ("files__read_media_file", {"path": gateway.picture}),
        ("everything__echo", {"message": "one"}),
        ("new__echo", {"text": "two"}),
        ("web__echo", {"text": "three"}),
        ("new__greet", {}),
        ("web__greet", {}),
    ]
    picture, *texts = (result["content"][0] for result in use(gateway.url, calls))
    assert picture["mimeType"] == "image/jpeg"
    assert [each["text"] for each in texts] == ["Echo: one", "two", "three", "Hello, you", "Hello, you"]
