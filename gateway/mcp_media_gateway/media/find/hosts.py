"""Which http(s) links may be fetched."""

from urllib.parse import urlsplit

from mcp_media_gateway.config.settings import Links


def is_web(uri: str) -> bool:
    return uri[:6].lower().startswith(("http:", "https:"))


def may_fetch(url: str, links: Links) -> bool:
    """Whether `links.fetch_hosts` allows the URL. An entry may have a port, and may start with `*.`."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return False
    names = (host, f"[{host}]", f"{host}:{port}", f"[{host}]:{port}")
    return is_web(url) and any(
        name == allowed or (allowed.startswith("*.") and name.endswith(allowed[1:]))
        for allowed in map(str.lower, links.fetch_hosts)
        for name in names
    )
