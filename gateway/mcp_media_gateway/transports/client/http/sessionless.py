"""Session ids that record a client's input capabilities, for a server that keeps no sessions.

Such a server forgets the capabilities, and any replica must be able to find them. The id grants nothing, and
the server never sees it.
"""

import secrets

from mcp_media_gateway.protocol import envelope, rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.rawjson import Object

_FEATURES = ("form", "url", "context", "tools")


def session_for(handshake: Message, prefix: str) -> str | None:
    """Return an id like `PREFIXelicitation.form.url~roots~RANDOM`, or None if there are no inputs."""
    declared = rawjson.members(handshake.params.get("capabilities")) or {}
    inputs = [
        ".".join([name, *(each for each in _FEATURES if each in features)])
        for name in envelope.INPUTS.values()
        if (features := rawjson.members(declared.get(name))) is not None
    ]
    return f"{prefix}{'~'.join(inputs)}~{secrets.token_hex(16)}" if inputs else None


def capabilities_in(session: str, prefix: str) -> Object:
    inputs = (each.split(".") for each in session.removeprefix(prefix).split("~")[:-1])
    return {name: {each: {} for each in features} for name, *features in inputs}
