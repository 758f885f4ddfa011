"""Two replicas behind nginx, in front of one SDK server, sharing a bucket on SeaweedFS."""

import json
import random
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import anyio
import httpx2
import obstore
import psutil
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests import samples
from tests.harness import (
    PATIENCE,
    STATELESS,
    Process,
    Serve,
    bytes_of,
    eventually,
    http_server,
    is_listening,
    stored_uris,
)
from tests.servers.threaded import bearer
from tests.web import Web

pytestmark = pytest.mark.outside

NGINX_CONF = Path(__file__).parents[2] / "deploy" / "nginx.conf"
TOKEN, OTHER_TOKEN = "first-static-token", "second-static-token"
KEY, SECRET, BUCKET = "test-key", "test-secret", "media"
BITMAP = samples.flat("BMP", 200, 150)  # no model takes BMP, so it is converted and the original is stored
WEED = "WEED_PID"
_ports = iter(random.sample(range(20_000, 32_000), 500))


def lasting_port():
    """Below those of outgoing connections, one of which could take it before it is bound, or in a restart."""
    for port in _ports:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH"
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    (folder / "bitmap").write_bytes(BITMAP)
    return folder


@pytest.fixture(scope="module")
def s3(folder):
    """The variables that lead to the bucket. They name keys, so no metadata service is asked for any."""
    (data := folder / "weed").mkdir()
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (data / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", "s3.port.iceberg": 0}
    flags |= {"dir": ".", "s3.config": "s3.json", "master.peers": "none", "master.volumeSizeLimitMB": 64}
    flags |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "volume.max": 32}
    parts = ("master", "volume", "filer", "s3")
    for part in parts:
        flags |= {f"{part}.port": lasting_port(), f"{part}.port.grpc": lasting_port()}
    command = [program("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    endpoint = f"http://127.0.0.1:{flags['s3.port']}"
    variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}
    variables |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}

    def is_writable():
        assert weed.process.poll() is None, weed.log[-2000:]
        with suppress(BaseError, OSError):  # an administrator's first write makes the bucket
            return obstore.put(opened(variables, "start"), "probe", b"probe")

    with Process(command, folder, cwd=data, env={"HOME": str(data)}, stdout=subprocess.DEVNULL) as weed:
        try:
            for _ in range(2):  # after its first write it stalls for some seconds
                eventually(is_writable, 2 * PATIENCE)
            listeners = (
                each for each in psutil.Process(weed.process.pid).net_connections() if not each.raddr
            )
            assert {each.laddr.ip for each in listeners} == {"127.0.0.1"}
            yield variables | {WEED: str(weed.process.pid)}
        finally:
            weed.process.kill()  # it would linger for ten seconds
            for part in parts:  # no option moves these
                Path(f"/tmp/seaweedfs-{part}-grpc-{flags[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def opened(s3, prefix):
    return S3Store(
        BUCKET,
        prefix=prefix,
        endpoint=s3["AWS_ENDPOINT_URL"],
        access_key_id=KEY,
        secret_access_key=SECRET,
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )


@pytest.fixture(scope="module")
def upstream(folder):
    with http_server(folder, "sdk.py", "streamable-http") as upstream:
        yield upstream


@contextmanager
def nginx(folder, ports):
    """With the configuration that the project ships. Yields its origin."""
    port, home = lasting_port(), folder / f"nginx-{secrets.token_hex(4)}"
    shipped = NGINX_CONF.read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    for number, replica in enumerate(ports, 1):
        shipped = shipped.replace(f"gateway-{number}:8080", f"127.0.0.1:{replica}")
    folders = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    home.mkdir()
    (home / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {shipped} }}"
    )
    with Process([program("nginx"), "-p", str(home), "-c", "nginx.conf", "-e", "stderr"], folder):
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"


class Cluster(ExitStack):
    def __init__(self, folder, s3, upstream, *settings):
        super().__init__()
        self.folder, self._s3, self._upstream = folder, s3, upstream
        self._prefix, self._ports = secrets.token_hex(4), (lasting_port(), lasting_port())
        self._settings = (
            f"store.url=s3://{BUCKET}/{self._prefix}",
            f"auth.tokens={TOKEN},{OTHER_TOKEN}",
            *settings,
        )
        self.replicas = {}

    def __enter__(self):
        with ExitStack() as unless_started:
            unless_started.push(self)
            self.origin = self.enter_context(nginx(self.folder, self._ports))
            self.url = f"{self.origin}/mcp"
            self.start(0)
            self.start(1)
            unless_started.pop_all()
        return self

    def start(self, number):
        settings, target = (
            (*self._settings, f"http.public_url={self.origin}"),
            [f"{self._upstream.origin}/mcp"],
        )
        replica = Serve(self.folder, *settings, target=target, port=self._ports[number], env=self._s3)
        self.replicas[number] = self.enter_context(replica)

    def replace(self, number):
        self.replicas[number].process.terminate()
        assert self.replicas[number].process.wait(PATIENCE) == 0
        self.start(number)

    def client(self, mode):
        return Client(self.url, mode=mode, auth=BearerAuth(TOKEN), read_timeout_seconds=PATIENCE)

    @property
    def stored_ids(self):
        keys = (each["path"] for each in obstore.list(opened(self._s3, f"{self._prefix}/v1")).collect())
        return {key.partition(".")[0] for key in keys if key.endswith(".record")}

    def make_link(self, number, file="bitmap"):
        with Web(self.replicas[number].url, STATELESS) as web:
            params = {"name": "image", "arguments": {"path": str(self.folder / file)}}
            [uri] = stored_uris(web.post("tools/call", params, headers=bearer(TOKEN)).json())
        return uri.removeprefix("media-gateway://")

    def download(self, number, id, token=TOKEN, **headers):
        return httpx2.get(
            f"{self.replicas[number].origin}/127.0.0.1/stored/{id}", headers=bearer(token) | headers
        )


async def convert(client, folder):
    result = await client.call_tool("image", {"path": str(folder / "bitmap")})
    assert result.content[0].mime_type == "image/png"
    [uri] = stored_uris(result.model_dump(mode="json"))
    return uri


async def read(client, uri):
    return bytes_of((await client.read_resource(uri)).contents[0].model_dump(mode="json"))


@pytest.mark.anyio
async def test_replicas_serve_both_generations_and_losing_one_loses_nothing(folder, s3, upstream):
    with Cluster(folder, s3, upstream) as cluster:
        async with cluster.client("legacy") as old, cluster.client("auto") as new:
            assert old.protocol_version < new.protocol_version == STATELESS
            uris = [await convert(client, folder) for client in (old, new) for _ in range(4)]
            assert all("kind=convert_image" in each.log for each in cluster.replicas.values())

            id = cluster.make_link(0)
            assert cluster.download(1, id).content == BITMAP
            assert cluster.download(1, id, range="bytes=10-19").content == BITMAP[10:20]
            assert cluster.download(1, id, OTHER_TOKEN).status_code == 404

            cluster.replicas[0].process.kill()
            cluster.replicas[0].process.wait()
            for client in (old, new):
                for uri in (*uris, f"media-gateway://{id}", await convert(client, folder)):
                    assert await read(client, uri) == BITMAP


def test_a_session_made_at_one_replica_serves_only_its_caller_at_the_other(folder, s3, upstream):
    with Cluster(folder, s3, upstream) as cluster:
        web = Web(cluster.replicas[0].url)
        web.http.headers.update(bearer(TOKEN))
        with web:
            web.url = cluster.replicas[1].url
            assert web.post("ping", headers=bearer(OTHER_TOKEN)).status_code == 404
            assert web.post("ping").status_code == 200
        eventually(lambda: httpx2.get(f"{cluster.replicas[1].origin}/readyz").json()["status"] == "ready")
        assert httpx2.get(f"{cluster.origin}/metrics").status_code == 404


def test_replicas_stay_in_service_and_start_while_the_bucket_is_stalled(folder, s3, upstream):
    def readiness(number):
        return httpx2.get(f"{cluster.replicas[number].origin}/readyz")

    def session_at(number):
        (web := Web(cluster.replicas[number].url)).http.headers.update(bearer(TOKEN))
        return cluster.enter_context(web)

    def status_at(number, web):
        web.url = cluster.replicas[number].url
        return web.post("ping").status_code

    with Cluster(folder, s3, upstream) as cluster:
        earlier, weed = session_at(0), psutil.Process(int(s3[WEED]))
        weed.suspend()
        try:
            cluster.replace(1)
            for number in (0, 1):
                eventually(lambda number=number: "cannot be written" in readiness(number).json()["store"])
                assert (readiness(number).status_code, readiness(number).json()["status"]) == (
                    200,
                    "degraded",
                )
            meanwhile = session_at(1)
            assert [status_at(0, earlier), status_at(1, meanwhile), status_at(1, earlier)] == [200, 200, 503]
        finally:
            weed.resume()
        eventually(lambda: status_at(1, earlier) == 200)
        assert [status_at(1, meanwhile), status_at(0, session_at(1))] == [200, 200]
        eventually(lambda: all(readiness(number).json()["status"] == "ready" for number in (0, 1)))


def test_objects_expire_and_leave_the_bucket(folder, s3, upstream):
    with Cluster(folder, s3, upstream, "store.ttl_seconds=1") as cluster:
        id = cluster.make_link(0)
        assert cluster.stored_ids == {id}
        eventually(lambda: cluster.download(1, id).status_code == 404)

        def is_swept():
            cluster.replicas[1].process.kill()
            cluster.replicas[1].process.wait()
            cluster.start(1)  # a replica sweeps when it starts, and then once a minute
            return cluster.download(1, id).status_code == 404 and id not in cluster.stored_ids

        assert eventually(is_swept)


def test_a_full_bucket_evicts_its_oldest_object_whoever_wrote_it(folder, s3, upstream):
    with Cluster(folder, s3, upstream, f"store.max_bytes={len(BITMAP) * 5 // 2}") as cluster:
        others = {name: BITMAP[:-1] + name.encode() for name in "ab"}  # equal bytes would be kept once
        for name, content in others.items():
            (folder / name).write_bytes(content)
        oldest, second = cluster.make_link(0), int(time.time())
        eventually(lambda: int(time.time()) > second)  # S3 dates objects to the second
        newer = {cluster.make_link(0, "a"): others["a"], cluster.make_link(1, "b"): others["b"]}
        assert cluster.stored_ids == newer.keys()
        assert cluster.download(0, oldest).status_code == 404
        assert all(cluster.download(0, id).content == newer[id] for id in newer)


@pytest.mark.anyio
async def test_a_rolling_sigterm_under_load_fails_no_request(folder, s3, upstream):
    rolled, answered = anyio.Event(), []

    async def load(mode):
        async with cluster.client(mode) as client:
            while not rolled.is_set():
                label = secrets.token_hex(4)
                assert (await client.call_tool("count", {"label": label})).content[0].text == label
                assert await read(client, await convert(client, folder)) == BITMAP
                answered.append(label)

    async def work_goes_on():
        enough = len(answered) + 12
        await anyio.to_thread.run_sync(eventually, lambda: len(answered) > enough)

    with Cluster(folder, s3, upstream) as cluster:
        async with anyio.create_task_group() as tasks:
            for mode in ("legacy", "auto") * 4:
                tasks.start_soon(load, mode)
            for number in (0, 1, 0, 1):
                await work_goes_on()
                replica = cluster.replicas[number]
                await anyio.to_thread.run_sync(cluster.replace, number)
                assert "cut off" not in replica.log
            await work_goes_on()
            rolled.set()
