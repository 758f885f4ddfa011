"""Run the examples in deploy/ from a built image, process by process, and weigh each under its worst load.

    unshare --net python -m tests.outside.containers ROOT [--npm-cache FOLDER] [EXAMPLE...]

ROOT is the file system of the `launchers` target, as `buildah mount` gives it. The example `several` needs an
npm cache that holds its filesystem server. Needs root, bubblewrap, nginx and a network namespace of its own.
"""

import argparse
import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx2
import psutil
from PIL import Image

from benchmarks import results, samples
from benchmarks.bench import ONE_TOOL, Bench
from benchmarks.client import STATELESS, HttpClient
from benchmarks.processes import MB, await_listening, family, running, server_command
from benchmarks.soak.bucket import Bucket
from tests.examples import DEPLOY, TOKEN, containers
from tests.harness import eventually
from tests.servers.threaded import Issuer

USER = 10001
SETTING = "MCP_MEDIA_GATEWAY_"
HOSTS = {
    "gateway": "127.0.0.11",
    "gateway-1": "127.0.0.11",
    "gateway-2": "127.0.0.12",
    "my-server": "127.0.0.1",
}
CALLS_OF_EACH = 3


def offer_worst_files(bench):
    """Pictures and tables that fill a worker's memory, and messages as large as the examples take."""
    Image.MAX_IMAGE_PIXELS = None
    files = {}
    for edge in (12_000, 12_800, 14_000):  # a progressive JPEG is decoded whole
        flat = Image.linear_gradient("L").resize((edge, edge)).convert("RGB")
        files[f"jpeg-{edge}"] = samples.encoded(flat, "JPEG", progressive=True, subsampling=0), "image/jpeg"
    files["png"] = samples.noise_png(1, 99 * MB), "image/png"
    files["pdf"] = samples.pdf(1, 99 * MB), "application/pdf"
    rows = "".join(f"{number},Porto,{number / 8},note {number}\n" for number in range(2_600_000))
    files["table"] = f"id,city,amount,note\n{rows}".encode(), "text/csv"
    files["packed"] = gzip.compress(files["table"][0], 1), "application/gzip"
    offers = {name: results.media(*file) for name, file in files.items()}
    offers["text"] = results.text("a line of a log\n" * (124 * MB // 16))
    offers["zeros"] = b'{"content":[],"structuredContent":{"rows":[%b0]}}' % (b"0," * 66 * MB)
    return [bench.offer(name, result) for name, result in offers.items()]


class Example(ExitStack):
    def __init__(self, name, options, folder):
        super().__init__()
        self.name, self.options, self.folder = name, options, folder / name
        self.container = containers("http://127.0.0.1:8000/mcp")[name]
        self.gateways, self.token = [], TOKEN
        for each in ("data", "files"):
            (self.folder / each).mkdir(parents=True)
        (self.folder / "hosts").write_text("".join(f"{address} {host}\n" for host, address in HOSTS.items()))

    def start(self):
        env, data = dict(self.container.env), self.folder / "data"
        if self.name == "replicas":
            issuer = self.enter_context(Issuer())
            env |= self.enter_context(Bucket()).variables | {f"{SETTING}STORE__URL": "s3://media"}
            env[f"{SETTING}AUTH__JWKS_URL"] = f"{issuer.origin}/keys"
            claims = {"iss": env[f"{SETTING}AUTH__ISSUER"], "aud": env[f"{SETTING}AUTH__AUDIENCE"]}
            self.token = issuer.token("ada", exp=time.time() + 3600, **claims)
        if self.name == "several":
            shutil.copytree(self.options.npm_cache, data / ".npm", symlinks=True)
            env["npm_config_offline"] = "true"
        subprocess.run(["chown", "-R", f"{USER}:{USER}", data], check=True)
        # Containers that Compose would give a network each share one here, so each gets an address.
        hosts = {"compose": ("gateway-1", "gateway-2"), "several": ("gateway",)}.get(self.name)
        for address in [HOSTS[each] for each in hosts] if hosts else ["0.0.0.0"]:
            self.gateways.append(self.start_gateway(env | {f"{SETTING}HTTP__HOST": address}))
        if hosts:
            self.start_nginx()
        ready = {"compose": "127.0.0.11:8080"}.get(self.name, "127.0.0.1:9090")
        eventually(lambda: self.get(f"http://{ready}/readyz").get("status") == "ready", 120)
        assert httpx2.get("http://127.0.0.1:8080/metrics").status_code == 404

    def get(self, url):
        assert all(each.poll() is None for each in self.gateways), self.log
        with suppress(httpx2.TransportError, json.JSONDecodeError):
            return httpx2.get(url).json()
        return {}

    def start_gateway(self, env):
        root = self.options.root.resolve()
        argv = ["bwrap", "--unshare-pid", "--as-pid-1", "--clearenv", "--proc", "/proc", "--dev", "/dev"]
        for each in root.iterdir():
            if each.is_symlink():
                argv += ["--symlink", os.readlink(each), f"/{each.name}"]
            elif each.name not in ("proc", "dev", "data", "tmp"):
                argv += ["--ro-bind", each, f"/{each.name}"]
        argv += ["--bind", self.folder / "data", "/data", "--perms", "1777", "--tmpfs", "/tmp"]
        argv += ["--ro-bind", DEPLOY / "several", "/config", "--ro-bind", self.folder / "files", "/files"]
        argv += ["--ro-bind", self.folder / "hosts", "/etc/hosts", "--remount-ro", "/", "--chdir", "/data"]
        for pair in {"HOME": "/data", "PATH": "/usr/local/bin:/usr/bin:/bin", **env}.items():
            argv += ["--setenv", *pair]
        argv += ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--bounding-set=-all"]
        argv += ["--inh-caps=-all", "tini", "--", "mcp-media-gateway", "serve"]
        return self.enter_context(running(argv, self.folder, self.folder / "log"))

    def start_nginx(self):
        shipped = (DEPLOY / ("several" if self.name == "several" else "") / "nginx.conf").read_text()
        spools = "".join(
            f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        http = f"access_log off; {spools} {shipped.replace('listen ', 'listen 127.0.0.1:')}"
        (self.folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid pid; events {{}} http {{ {http} }}"
        )
        argv = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", self.folder, self.folder]
        argv += ["--ro-bind", self.folder / "hosts", "/etc/hosts"]
        argv += ["nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        self.nginx = self.enter_context(running(argv, self.folder, self.folder / "log"))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def client(self, path, revision=STATELESS):
        client = HttpClient(8080, path, 600, revision, self.token)
        if self.container.service:
            client.headers["host"] = f"{self.container.service['metadata']['name']}.media.svc.cluster.local"
        return client

    def check(self, bench):
        """A picture that no model takes is converted, and its original reads back."""
        bitmap = samples.encoded(samples.photo(1, 300, 200), "BMP")
        with closing(self.client("/search/mcp" if self.name == "several" else "/mcp")) as client:
            result = client.ask("tools/call", bench.offer("bitmap", results.media(bitmap, "image/bmp")))[1]
            if self.name == "sidecar":
                assert (results.files_in(result), '"would change"' in self.log) == ([bitmap], True)
            else:
                assert result["content"][0]["mimeType"] in ("image/png", "image/jpeg")
                results.read_back(client.ask, results.stored_uri(result), bitmap)
        if self.name == "several":
            self.fill_sessions()
            psutil.Process(self.gateways[0].pid).children()[0].send_signal(signal.SIGHUP)  # its process 1
            eventually(lambda: '"reloaded"' in self.log)

    def fill_sessions(self):
        for path in ("/mcp", "/files/mcp", "/demo/mcp") * 5:
            with closing(self.client(path, "2025-11-25")) as client:
                client.greet()
                names = [each["name"] for each in client.ask("tools/list", {})[1]["tools"]]
                assert names
                assert not any("write_file" in name for name in names)

    def weigh(self, worst):
        """The peak of the resident memory of all of a container's processes, and the calls' outcomes."""
        peak, done = [0], threading.Event()

        def watch():
            while not done.wait(0.05):
                peak[0] = max(peak[0], *(resident(each.pid) for each in self.gateways))

        def call(params):
            with closing(self.client("/search/mcp" if self.name == "several" else "/mcp")) as client:
                client.send("tools/call", params)
                opening = b"".join(client.receive().parts)[:100]
            return "result" if b'"result"' in opening else opening.decode()

        (watcher := threading.Thread(target=watch)).start()
        try:
            with ThreadPoolExecutor(len(worst) * CALLS_OF_EACH) as threads:
                outcomes = Counter(threads.map(call, worst * CALLS_OF_EACH))
        finally:
            done.set()
            watcher.join()
        return peak[0], outcomes

    def stop(self):
        for gateway in self.gateways:
            psutil.Process(gateway.pid).children()[0].terminate()
            assert gateway.wait(30) == 0
        assert "internal error" not in self.log, self.log


def resident(pid):
    total = 0
    for each in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("examples", nargs="*", default=list(containers("http://127.0.0.1")))
    parser.add_argument("--npm-cache", type=Path)
    parser.add_argument("--logs", type=Path, help="keep each example's log in this folder")
    options, status = parser.parse_intermixed_args(), 0
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("run it in a network namespace of its own: the examples listen on every address")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), 1, Path())
        worst = offer_worst_files(bench)
        argv = [*server_command("benchmarks.soak.server", bench.folder, ONE_TOOL), "8000"]
        with running(argv, bench.folder, bench.log("server")) as server:
            await_listening(server, 8000)
            for name in options.examples:
                with Example(name, options, bench.folder) as example:
                    if options.logs:
                        example.callback(shutil.copy, example.folder / "log", options.logs / f"{name}.log")
                    example.start()
                    example.check(bench)
                    peak, outcomes = example.weigh(worst)
                    example.stop()
                limit = example.container.max_bytes
                print(f"{name}: {peak >> 20:,} MiB of {limit >> 20:,}; {dict(outcomes)}", flush=True)
                status |= peak > limit
    return status


if __name__ == "__main__":
    sys.exit(main())
