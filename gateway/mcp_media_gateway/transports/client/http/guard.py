"""The `Host` and `Origin` checks, which keep web pages from reaching the gateway through a browser."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import urlsplit

from mcp_media_gateway.config.settings import Http
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.transports.client.http.request import Rejection

_MAX_LOGGED = 100
_AUTHORITY = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::[0-9]{1,5})?")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, http: Http) -> None:
        public = urlsplit((http.public_url or "").lower())
        self.is_local = is_loopback(http.host)
        self._hosts = {name.lower() for name in (*http.allowed_hosts, public.netloc, public.hostname) if name}
        self.origins = {origin.lower().rstrip("/") for origin in http.allowed_origins}
        if http.public_url:
            self.origins.add(f"{public.scheme}://{public.netloc}")
        self._logged: set[int] = set()
        self.check = lru_cache(maxsize=256)(self._check)

    def _check(self, host: str, origin: str | None) -> None:
        if origin is not None and not self._allows_origin(origin.lower()):
            raise self._refusal(403, "Origin", origin, "http.allowed_origins")
        if not self._allows_host(host.lower()):
            raise self._refusal(421, "Host", host, "http.allowed_hosts")

    def _refusal(self, status: int, header: str, text: str, setting: str) -> Rejection:
        """Build the rejection. Each name is logged once, up to a limit, since anyone can send them."""
        if hash(text) not in self._logged and len(self._logged) < _MAX_LOGGED:
            self._logged.add(hash(text))
            log("warning", "refused", cause=f"not in {setting}", **{header.lower(): text.rpartition("@")[2]})
        return Rejection(status, f"This {header} is not allowed ({setting})")

    def _allows_host(self, host: str) -> bool:
        if not (authority := _AUTHORITY.fullmatch(host)):
            return False
        is_unnamed = not (self.is_local or self._hosts)  # a public bind whose names nobody has given
        return (
            is_unnamed or is_loopback(authority[1]) or not self._hosts.isdisjoint((host, authority[1], "*"))
        )

    def _allows_origin(self, origin: str) -> bool:
        scheme, _, host = origin.partition("://")
        authority = _AUTHORITY.fullmatch(host) if scheme in ("http", "https") else None
        is_own_machine = self.is_local and authority is not None and is_loopback(authority[1])
        return is_own_machine or not self.origins.isdisjoint((origin, "*"))
