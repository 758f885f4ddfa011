"""Settings that will not do what their author expects."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from gateway_codecs import ImageHeader
from mcp_media_gateway.config import Server
from mcp_media_gateway.config.settings import Http
from mcp_media_gateway.media import geometry
from mcp_media_gateway.media.definitions import clicks_by_coordinates
from mcp_media_gateway.protocol import oauth, rawjson
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.reports.redaction import origin
from mcp_media_gateway.transports.server.remote import Remote


def among_tools(server: Server, tools: dict[str, Object]) -> Iterator[str]:
    for pattern in server.tool_policies:
        if not any(name == pattern or fnmatchcase(name, pattern) for name in tools):
            yield f'The settings for tools."{pattern}" match none of its tools.'
    clicks = clicks_by_coordinates(tools)
    for images in (server.policy_for(name).images for name in tools):
        just_over = ImageHeader(images.max_edge + 1, images.max_edge + 1, animated=False)
        kept = geometry.of(just_over, images, clicks).max_edge
        if images.transcode and images.keep_geometry == "auto" and kept > images.max_edge:
            yield (
                f"It clicks by coordinates, so images keep their size up to {kept} px although "
                f"images.max_edge is {images.max_edge}. Set images.keep_geometry to true or false to choose."
            )
            return


async def in_oauth_metadata(server: Server, remote: Remote, http: Http) -> list[str]:
    """Warn if the server's OAuth metadata names another URL than the gateway's, as clients refuse that."""
    if not server.connection.forward_auth:
        return []
    resource = await _protected_resource(remote)
    if resource is None:
        return ["forward_auth is set, but the server publishes no OAuth protected resource metadata."]
    public = origin(http.public_url or f"http://{http.host}:{http.port}")
    if origin(resource) == public:
        return []
    return [
        f"Its OAuth metadata names {origin(resource)}, not the gateway's URL {public} (http.public_url), "
        "so clients will refuse to sign in. Set the server's resource URL to the gateway's."
    ]


async def _protected_resource(remote: Remote) -> str | None:
    for path in oauth.metadata_paths(remote.url.raw_path):
        response, body = await remote.pass_through("GET", path, {}, b"")
        with suppress(ValueError, RecursionError):
            document = rawjson.members(rawjson.parse(body)) or {}
            if response.status == 200 and (resource := rawjson.string(document.get("resource"))):
                return resource
    return None
