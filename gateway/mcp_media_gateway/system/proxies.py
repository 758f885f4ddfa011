"""Which proxy the environment, or else the system, names for a URL."""

import ipaddress
import re
import urllib.request
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d{1,5})")


def proxy_for(url: str) -> str | None:
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    host, port = parts.hostname or "", parts.port or _DEFAULT_PORTS.get(parts.scheme)
    if not proxy or urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    # The standard library knows no wildcards, brackets or ranges, and splits only at commas.
    if any(_exempts(rule, host, port) for rule in re.findall(r"[^\s,;]+", proxies.get("no", "").lower())):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(rule: str, host: str, port: int | None) -> bool:
    """Whether one item of NO_PROXY covers this host. A name also covers the names below it."""
    if with_port := _WITH_PORT.fullmatch(rule):
        if int(with_port[2]) != port:
            return False
        rule = with_port[1]
    rule, host = re.sub(r"[\[\]]", "", rule).strip("."), host.rstrip(".")
    with suppress(ValueError):
        network = ipaddress.ip_network(rule, strict=False)
        return ipaddress.ip_address(host) in network
    return fnmatchcase(host, rule) or fnmatchcase(host, f"*.{rule}")
