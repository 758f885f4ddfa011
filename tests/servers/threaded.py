"""Small HTTP servers in a thread of the test, which can so change them and see what they were asked."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE = "https://gateway.test/mcp"
CLIENT_ID, CLIENT_SECRET = "machine", "the-machines-secret"


class Received(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): text for name, text in self.headers.items()}
        request = Received(self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        self.server.received.append(request)
        status, content = self.server.answer(request)
        body = b"" if content is None else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass


class Recorder(ThreadingHTTPServer):
    """Answers 200 to anything."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.received = []

    def answer(self, request):
        return 200, None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Upstream(Recorder):
    """An MCP server that answers each request with `result`."""

    def __init__(self, *content):
        super().__init__()
        self.url = f"{self.origin}/mcp"
        self.status, self.result = 200, {"content": list(content)}

    def answer(self, request):
        id = json.loads(request.body or b"{}").get("id")
        if id is None or self.status != 200:
            return max(self.status, 202), None
        return 200, {"jsonrpc": "2.0", "id": id, "result": self.result}


class Issuer(Recorder):
    """Signs JWTs, publishes its keys, and takes the client credentials grant."""

    def __init__(self):
        super().__init__()
        self.keys = {"rsa": rsa.generate_private_key(65537, 2048)}
        self.is_up = True
        self.settings = (
            f"auth.issuer={self.origin}",
            f"auth.audience={AUDIENCE}",
            f"auth.jwks_url={self.origin}/keys",
        )

    def rotate(self):
        self.keys = {"ec": ec.generate_private_key(ec.SECP256R1())}

    def claims(self, subject, **changes):
        """A change to None leaves that claim out."""
        claims = {"iss": self.origin, "aud": AUDIENCE, "sub": subject, "exp": time.time() + 600} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, subject, **changes):
        [(id, key)] = self.keys.items()
        return jwt.encode(
            self.claims(subject, **changes), jwt.Key.load(key, _ALGORITHMS[id]), headers={"kid": id}
        )

    def answer(self, request):
        if not self.is_up:
            return 503, None
        if request.path == "/keys":
            return 200, {"keys": [_published(id, key) for id, key in self.keys.items()]}
        if request.path == "/token":
            return self._grant(request)
        return 200, {
            "issuer": self.origin,
            "authorization_endpoint": f"{self.origin}/authorize",
            "token_endpoint": f"{self.origin}/token",
            "response_types_supported": ["code"],
            "grant_types_supported": ["client_credentials"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        }

    def _grant(self, request):
        credentials = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {credentials}":
            return 401, {"error": "invalid_client"}
        asked = dict(parse_qsl(request.body.decode()))
        token = self.token(CLIENT_ID, scope=asked.get("scope"), aud=asked.get("resource", AUDIENCE))
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 600}


_ALGORITHMS = {"rsa": "RS256", "ec": "ES256"}


def _published(id, key):
    return jwt.get_algorithm_by_name(_ALGORITHMS[id]).to_jwk(key.public_key(), as_dict=True) | {"kid": id}


def bearer(token):
    return {"authorization": f"Bearer {token}"}
