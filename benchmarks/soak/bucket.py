"""As much of S3 as the gateway uses, in memory, with a switch that makes it silent."""

import re
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

NAME = "media"


class Bucket(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects: dict[str, tuple[bytes, float]] = {}
        self.answers = threading.Event()
        self.answers.set()
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self) -> None:
        self.answers.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Bucket

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.answers.wait()
        status, content, headers = self._answer(urlsplit(self.path).path[len(NAME) + 2 :], body)
        with suppress(ConnectionError):  # the gateway has given up
            self.send_response(status)
            for name, text in {"content-length": str(len(content)), "etag": '"0"', **headers}.items():
                self.send_header(name, text)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

    do_HEAD = do_PUT = do_POST = do_GET

    def _answer(self, key: str, body: bytes) -> tuple[int, bytes, dict[str, str]]:
        objects = self.server.objects
        if self.command == "PUT":
            objects[key] = body, time.time()
            return 200, b"", {}
        if self.command == "POST":
            for each in (keys := re.findall(r"<Key>(.*?)</Key>", body.decode())):
                objects.pop(each, None)
            deleted = "".join(f"<Deleted><Key>{each}</Key></Deleted>" for each in keys)
            return 200, f"<DeleteResult>{deleted}</DeleteResult>".encode(), {}
        if not key:
            listed = "".join(_entry(each, len(data), at) for each, (data, at) in objects.copy().items())
            return 200, f"<ListBucketResult>{listed}</ListBucketResult>".encode(), {}
        if (found := objects.get(key)) is None:
            return 404, b"", {}
        data, headers = found[0], {"last-modified": formatdate(found[1], usegmt=True)}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("range", "")):
            headers["content-range"] = f"bytes {span[1]}-{span[2]}/{len(data)}"
            return 206, data[int(span[1]) : int(span[2]) + 1], headers
        return 200, data, headers

    def log_message(self, *_: object) -> None:
        pass


def _entry(key: str, size: int, modified: float) -> str:
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(modified))
    return f"<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>{date}</LastModified></Contents>"
