"""What happens between the two transports, whichever they are. From the client to the server:

    pending     the open requests; each is answered once
    media       hands messages to the `media` package, without letting a slow one hold up the rest
    hidden      tools that are neither listed nor callable
    bridge      stateless requests for a client with a handshake, where the server takes no others
    mirror      the HTTP headers in which a stateless request repeats its body
    reconnect   the connection to the server, and a new one after a loss, with `server_requests`

`pending` is the relay that a transport sees, and each of the others is a `layer` below it.
`merge` is a relay made of one such stack for each server. Both keep their open `requests` in one kind of
table, and `replay` a session at a server that has not seen it. `subscription_limits` bounds what they hold.
Nothing here imports a transport: both sides meet in `peers`.
"""

from mcp_media_gateway.call import Conversation
from mcp_media_gateway.layers.bridge import Bridge
from mcp_media_gateway.layers.hidden import Hidden
from mcp_media_gateway.layers.layer import Layer
from mcp_media_gateway.layers.media import MediaLayer
from mcp_media_gateway.layers.mirror import Mirror
from mcp_media_gateway.layers.pending import Pending
from mcp_media_gateway.layers.reconnect import Reconnect
from mcp_media_gateway.peers import Client, Connect


def open_relay(
    conversation: Conversation,
    client: Client,
    connect: Connect,
    *,
    connects_now: bool = False,
    is_lasting: bool = True,
) -> Pending:
    """Build the stack of layers. It starts no task, so that a relay for one HTTP request is cheap."""
    pending = Pending(conversation, client)
    bridge, reconnect = Bridge(pending, holds_session=is_lasting), Reconnect(pending, connect)
    mirror = [Mirror(pending)] if conversation.server.connection.url else []
    above: Pending | Layer = pending
    for layer in (MediaLayer(pending), Hidden(pending), bridge, *mirror, reconnect):
        above.below, layer.above = layer, above
        above = layer
    if connects_now:
        reconnect.current = reconnect.open()
    return pending
