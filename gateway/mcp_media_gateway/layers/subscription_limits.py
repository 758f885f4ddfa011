"""The bounds on subscriptions, wherever the gateway holds them in a server's place."""

from collections.abc import Collection

MAX_SUBSCRIPTIONS = 1000
MAX_URI_LENGTH = 8192


def violation(names: Collection[str | None], held: int = 0) -> str | None:
    """Return why these URIs or task ids cannot be added to the `held` ones, or None if they can."""
    if held + len(names) > MAX_SUBSCRIPTIONS:
        return f"A client can subscribe to {MAX_SUBSCRIPTIONS:,} resources at most"
    if any(name is None or len(name) > MAX_URI_LENGTH for name in names):
        return f"The uri must be a string of at most {MAX_URI_LENGTH:,} characters"
    return None
