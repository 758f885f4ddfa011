"""Telling a client where to get a token: from the gateway's issuer, or as the upstream says."""

from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_media_gateway.config.settings import Auth
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.protocol.oauth import METADATA as METADATA

if TYPE_CHECKING:
    from mcp_media_gateway.transports.server.remote import Remote

# Beside the metadata, the paths at which an SDK server is its own authorization server.
RELAYED = ("/.well-known/oauth-{rest:path}", "/authorize", "/token", "/register", "/revoke")

_TO_SERVER = ("accept", "authorization", "content-type", "mcp-protocol-version")
_TO_CLIENT = ("content-type", "cache-control", "location", "www-authenticate")
_MAX_BODY_BYTES = 1 << 16


def metadata(resource: str, auth: Auth) -> Response:
    """Return the protected resource metadata of RFC 9728."""
    about = {"authorization_servers": [auth.issuer], "bearer_methods_supported": ["header"]}
    scopes = {"scopes_supported": auth.scopes} if auth.scopes else {}
    return JSONResponse({"resource": resource, **about, **scopes})


@lru_cache(maxsize=256)
def resources(base: str, path: str) -> frozenset[str]:
    """Return the resource URLs advertised for the server at this path: its own and the gateway's."""
    server = quote(path.rpartition("/")[0])
    return frozenset(base + each for each in ("", "/", "/mcp", "/sse", f"{server}/mcp", f"{server}/sse"))


async def relay(request: Request, remote: "Remote") -> Response:
    headers = {name: request.headers[name] for name in _TO_SERVER if name in request.headers}
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BODY_BYTES:
            return Response("The request is too large", 413)
    target = request.scope["raw_path"] + (b"?" + query if (query := request.scope["query_string"]) else b"")
    if ".." in request.url.path or "\\" in request.url.path:  # it would leave the paths that are relayed
        return Response("Not Found", 404)
    try:
        reply, content = await remote.pass_through(request.method, target.decode("latin-1"), headers, body)
    except UpstreamError as error:
        return Response(f"The server {error}", 502, media_type="text/plain")
    return Response(
        content,
        reply.status,
        {name: reply.headers[name] for name in _TO_CLIENT if name in reply.headers},
    )
