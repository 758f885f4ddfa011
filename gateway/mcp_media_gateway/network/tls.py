"""The certificate authorities to trust: those of SSL_CERT_FILE or SSL_CERT_DIR, or else the system's."""

import functools
import os
import ssl
import sys

from mcp_media_gateway.errors import UsageError


@functools.cache
def trusted() -> ssl.SSLContext:
    import httpcore2

    try:
        return httpcore2.default_ssl_context()
    except OSError as error:
        name = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        raise UsageError(f"{name} ({os.environ.get(name)}) cannot be used: {error.strerror}") from None


def for_aiohttp() -> ssl.SSLContext | bool:
    """Return aiohttp's `ssl` argument. True reuses the certificates that it has already loaded."""
    is_named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    are_loaded = sys.platform == "linux" and not is_named and ssl.get_default_verify_paths().cafile
    return True if are_loaded else trusted()
