"""Proxies and certificates, as the environment names them."""

import os
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness import GATEWAY, STATELESS, Run, Serve, eventually, free_port
from tests.servers.threaded import Issuer, Upstream, bearer
from tests.web import Web


class Socks(StreamRequestHandler):
    """RFC 1928, for one IPv4 address on this machine."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        port = int.from_bytes(self.rfile.read(10)[8:])
        self.server.ports.append(port)
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(list(other), (), ())[0][0]).recv(65536):
                other[ready].sendall(data)


@contextmanager
def socks_proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.ports, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def environment(**variables):
    return {
        name: text for name, text in os.environ.items() if not name.lower().endswith("_proxy")
    } | variables


def ping(folder, url, **variables):
    with Run(folder, revision=STATELESS, target=[url], env=environment(**variables)) as gateway:
        return gateway.ask("ping")


@pytest.mark.parametrize(("exempt", "is_used"), [("other.test", True), ("127.0.0.0/8", False)])
def test_a_socks_proxy(tmp_path, exempt, is_used):
    with Upstream() as server, socks_proxy() as proxy:
        address = f"socks5://127.0.0.1:{proxy.server_address[1]}"
        assert "result" in ping(tmp_path, server.url, ALL_PROXY=address, NO_PROXY=exempt)
    assert proxy.ports == [server.server_port] * is_used


@pytest.mark.parametrize(("exempt", "is_used"), [("other.test", True), ("127.0.0.0/8", False)])
def test_an_issuers_keys_come_by_the_same_proxy(tmp_path, exempt, is_used):
    with Issuer() as issuer, socks_proxy() as proxy:
        env = environment(ALL_PROXY=f"socks5://127.0.0.1:{proxy.server_address[1]}", NO_PROXY=exempt)
        with Serve(tmp_path, *issuer.settings, env=env) as served, Web(served.url, STATELESS) as web:
            assert web.post("tools/list", headers=bearer(issuer.token("ada"))).status_code == 200
    assert proxy.ports == [issuer.server_port] * is_used
    assert [each.headers["user-agent"].partition("/")[0] for each in issuer.received] == ["mcp-media-gateway"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads a connection's timer from /proc")
@pytest.mark.parametrize("is_direct", [True, False], ids=["direct", "socks"])
def test_a_silent_connection_is_probed_within_a_minute(tmp_path, is_direct):
    def seconds_to_probe():
        for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
            if row[2].endswith(f":{port:04X}") and row[5].startswith("02:"):
                return int(row[5][3:], 16) / os.sysconf("SC_CLK_TCK")
        return None

    with socket.create_server(("127.0.0.1", 0)) as silent, socks_proxy() as proxy:
        port = silent.getsockname()[1] if is_direct else proxy.server_address[1]
        env = environment() if is_direct else environment(ALL_PROXY=f"socks5://127.0.0.1:{port}")
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/mcp"
        with Run(tmp_path, revision=STATELESS, target=[url], env=env) as gateway:
            gateway.start("ping")
            assert eventually(seconds_to_probe) < 60


def test_an_http_proxy_and_a_password_in_the_url(tmp_path):
    with Upstream() as proxy:
        far = f"127.0.0.1:{free_port()}/mcp?signed=a%2Fb%7E"
        assert "result" in ping(tmp_path, f"http://me:p%40ss@{far}", HTTP_PROXY=proxy.origin)
    [request] = proxy.received
    assert (request.path, request.headers["authorization"]) == (f"http://{far}", "Basic bWU6cEBzcw==")


def test_only_a_trusted_certificate_is_accepted(tmp_path):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=t"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (file := tmp_path / "both.pem").write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, form, serialization.NoEncryption())
    )
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
    server = Upstream()
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        url = f"https://localhost:{server.server_port}/mcp"
        assert "result" in ping(tmp_path, url, SSL_CERT_FILE=str(file))
        assert "certificate verify failed" in ping(tmp_path, url)["error"]["message"]


@pytest.mark.parametrize("command", [["run"], ["serve", "--port", "0"]])
def test_a_missing_certificate_file_is_one_clear_line(tmp_path, command):
    env = os.environ | {"SSL_CERT_FILE": str(tmp_path / "none.pem")}
    words = [*GATEWAY, *command, "--set", f"store.url={tmp_path}", f"https://127.0.0.1:{free_port()}/mcp"]
    ended = subprocess.run(words, env=env, input="", capture_output=True, text=True)
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, "SSL_CERT_FILE" in line, "No such file" in line) == (2, True, True)


@pytest.mark.parametrize("exempt", ["other.test localhost", "*host", "[::1] LOCALHOST."])
def test_a_key_for_an_exempt_host_does_not_go_to_the_proxy(tmp_path, exempt):
    with Upstream() as server, Upstream() as proxy:
        url = f"http://me:key@localhost:{server.server_port}/mcp"
        assert "result" in ping(tmp_path, url, HTTP_PROXY=proxy.origin, NO_PROXY=exempt)
    assert (len(server.received), proxy.received) == (1, [])
