"""Whether a file's block can be sent as it is, going by the client's settings."""

from fnmatch import fnmatchcase

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import geometry
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.conform import allows
from mcp_media_gateway.media.values import NOT_TAKEN, File, Place

# Like NOT_TAKEN, each completes "It is not included because ...".
TOO_LARGE = "it is too large to send"
IN_AN_ERROR = "this client cannot take an image in an error"
BESIDE_LONG_TEXT = "beside an image this client would cut the data short"

_MAX_RETYPED = 12_000


def why_left_out(file: File, client: Client) -> str | None:
    policy = client.policy
    if file.is_text:
        return NOT_TAKEN if policy.content.links_type(file.mime, as_text=True) else None
    is_invalid = file.place is Place.SAMPLING and not allows(file.kind, file.place, client.call.revision)
    if policy.content.links_type(file.mime) or (is_invalid and policy.may_store):
        return NOT_TAKEN
    if file.kind == "resource" and (policy.content.lift or file.type not in policy.images.formats):
        return None if policy.content.blobs != "link" or is_read_whole(file, policy) else NOT_TAKEN
    if file.kind == "image" and client.is_error and not policy.images.in_errors:
        return IN_AN_ERROR
    if file.kind == "image" and not policy.images.transcode and geometry.is_too_large(file, client):
        return TOO_LARGE
    return None


def is_read_whole(file: File, policy: Policy) -> bool:
    """Whether the client hands this file to its model as it is."""
    content = policy.content
    is_taken = any(fnmatchcase(file.type, each) for each in content.whole_types)
    return is_taken and not 0 < content.whole_bytes < file.size


def is_offered(file: File, policy: Policy) -> bool:
    """Whether the file gets a URI by which to pass it to another tool, being too long to retype."""
    is_long = file.size > _MAX_RETYPED and not file.is_text and file.place is Place.RESULT
    return is_long and policy.files.references and policy.may_store
