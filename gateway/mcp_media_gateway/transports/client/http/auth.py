"""Who is calling: the holder of a static token, or the subject of a JWT."""

import hashlib
from collections.abc import Collection
from typing import TYPE_CHECKING

from mcp_media_gateway.config.settings import Auth
from mcp_media_gateway.transports.client.http.request import Rejection

if TYPE_CHECKING:
    from mcp_media_gateway.transports.client.http.jwts import Issuer


class Authenticator:
    def __init__(self, auth: Auth, previous: "Authenticator | None" = None) -> None:
        """After a reload, keep the keys that `previous` has fetched, if the issuer is the same."""
        self.is_on = auth.is_on
        self._scopes = auth.scopes
        # Looking up a digest leaks nothing by its timing.
        self._callers = {digest: f"token {digest}" for digest in map(_digest, auth.tokens)}
        for name, tokens in auth.callers.items():
            self._callers |= dict.fromkeys(map(_digest, tokens), f"caller {name}")
        # When a token gets a name, the named caller inherits its sessions and files, and keeps them
        # after that token is withdrawn.
        names = set(self._callers.values())
        earlier = previous._named if previous else {}
        self._named: dict[str, str] = {unnamed: name for unnamed, name in earlier.items() if name in names}
        self._named |= {f"token {digest}": caller for digest, caller in self._callers.items()}
        self.aliases = _aliases(self._named)
        """Maps each name of a caller who has several to all of that caller's names."""
        self._issuer_settings = auth.issuer, auth.audience, auth.jwks_url
        self._issuer: Issuer | None = (
            previous._issuer if previous and previous._issuer_settings == self._issuer_settings else None
        )
        if auth.issuer and not self._issuer:
            from mcp_media_gateway.transports.client.http import jwts

            self._issuer = jwts.Issuer(auth)

    def is_revoked(self, caller: str | None) -> bool:
        """Whether no request could come from this caller any more."""
        if caller is None:
            return self.is_on
        is_subject = self._issuer and caller.startswith(f"jwt {self._issuer_settings[0]} ")
        return not is_subject and self._named.get(caller, caller) not in self._callers.values()

    async def caller(self, authorization: str | None, metadata_url: str, resources: Collection[str]) -> str:
        """Return the caller, or raise Rejection. A JWT's audience is auth.audience or in `resources`."""
        scheme, _, token = (authorization or "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if token and (caller := self._callers.get(_digest(token))):
            return caller
        status, error = 401, "invalid_token" if token else None
        reason = "The token is not valid" if token else "A bearer token is required"
        if token and self._issuer:
            try:
                caller, granted = await self._issuer.subject(token, resources)
            except ValueError as refusal:
                reason = str(refusal)
            else:
                if not (missing := [scope for scope in self._scopes if scope not in granted]):
                    return caller
                status, error = 403, "insufficient_scope"
                reason = f"The token lacks the scope {' and '.join(missing)}"
        metadata = metadata_url if self._issuer else None
        parameters = {"error": error, "scope": " ".join(self._scopes), "resource_metadata": metadata}
        challenge = ", ".join(f'{name}="{text}"' for name, text in parameters.items() if text)
        raise Rejection(status, reason, headers={"www-authenticate": f"Bearer {challenge}".rstrip()})


def _aliases(named: dict[str, str]) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for unnamed, name in named.items():
        if unnamed != name:
            aliases[unnamed] = aliases.setdefault(name, [name])
            aliases[name].append(unnamed)
    return aliases


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
