"""Bringing a message within its limits, giving up as little as possible.

text       text that the client would cut, or that the gateway has added, loses its middle
size       then the whole message: strings in `structuredContent`, quality, and the largest blocks
overflow   when nothing valid fits, the whole goes to the store
"""

from mcp_media_gateway.media.fit.overflow import replace_whole
from mcp_media_gateway.media.fit.size import shrink
from mcp_media_gateway.media.fit.text import cut_text

__all__ = ["cut_text", "replace_whole", "shrink"]
