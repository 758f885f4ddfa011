"""A proxy that makes any MCP server's media work in any client. docs/architecture.md has the map."""

__version__ = "0.3.0"

PROGRAM = "mcp-media-gateway"

TYPE_CHECKING = False  # importing `typing` would take longer than importing this package

if TYPE_CHECKING:
    from mcp_media_gateway.embedded import Gateway as Gateway
else:

    def __getattr__(name: str) -> object:
        """Import `Gateway` on first use. It needs the SDK, which commands and workers start without."""
        if name != "Gateway":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from mcp_media_gateway.embedded import Gateway

        return Gateway
