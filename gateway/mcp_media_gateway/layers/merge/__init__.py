"""Several servers as one: a relay that is made of an ordinary relay for each. See docs/merging.md.

relay            takes the client's messages, and passes on those of the servers
member           one server: its handshake, and trying again while it is down
listing          one list of one server
handshakes       `initialize` and `server/discover`
directory        the merged lists, and which server owns a name, a URI or a task
names            SERVER__NAME
views            the plain names by which a server's view calls its tools
addresses        resource URIs, which change only where two servers share one
server_requests  what a server asks of the client, and the tasks that the client runs for it
subscriptions    one `subscriptions/listen`, held at every server
"""

from mcp_media_gateway.layers.merge.relay import Merger

__all__ = ["Merger"]
