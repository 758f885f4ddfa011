"""The bounds on subscriptions, wherever the gateway holds them in a server's place."""

from collections.abc import Collection

MOST = 1000
LONGEST_URI = 8192


def objection(names: Collection[str | None], held: int = 0) -> str | None:
    """Why these URIs or task ids cannot be watched beside those that are `held` already."""
    if held + len(names) > MOST:
        return f"A client can subscribe to {MOST:,} resources at most"
    if any(name is None or len(name) > LONGEST_URI for name in names):
        return f"The uri must be a string of at most {LONGEST_URI:,} characters"
    return None
