"""JWTs, checked against the keys that their issuer publishes."""

import json
from collections.abc import Collection

import anyio
import jwt

from mcp_media_gateway.config.settings import Auth
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.network import download
from mcp_media_gateway.network.connections import as_url
from mcp_media_gateway.network.tls import for_aiohttp
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.transports.client.http.request import overloaded

_FRESH_SECONDS = 300
_SECONDS_BETWEEN_FETCHES = 1
_FETCH_SECONDS = 5
_MAX_KEY_SET_BYTES = 4 << 20
_CLOCK_SKEW_SECONDS = 5
# Never HS256 or "none": with those, knowing the published key is enough to sign.
_ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC": ("ES256", "ES384", "ES512"),
    "OKP": ("EdDSA",),
}
_ERROR_MESSAGES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired",
    jwt.InvalidAudienceError: "The token is for another audience",
    jwt.InvalidIssuerError: "The token is from another issuer",
    jwt.MissingRequiredClaimError: "The token lacks one of the claims exp, iss, aud and sub",
}


class Issuer:
    def __init__(self, auth: Auth) -> None:
        self._auth = auth
        for_aiohttp()  # a fault in the certificates stops the start, not each request
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = -float("inf")
        self._fetching = anyio.Lock()

    async def subject(self, token: str, resources: Collection[str]) -> tuple[str, list[object]]:
        """Verify the token, and return its caller and scopes. Raises ValueError with the client's message."""
        try:
            header = jwt.get_unverified_header(token)
            key = await self._key(header.get("kid"))
            if header.get("alg") not in _ALGORITHMS[key.key_type or ""]:
                raise jwt.InvalidAlgorithmError
            claims = jwt.decode(
                token,
                jwt.Key.load(key.key, header["alg"]),
                audience=[self._auth.audience or "", *resources],
                issuer=self._auth.issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud", "sub"]},
            )
        except jwt.PyJWTError as error:
            raise ValueError(_ERROR_MESSAGES.get(type(error), "The token is not valid")) from None
        if not claims["sub"]:  # all such tokens would be one caller
            raise ValueError(_ERROR_MESSAGES[jwt.MissingRequiredClaimError])
        scopes = claims.get("scope", claims.get("scp"))  # RFC 9068, or as Entra ID and Okta write it
        granted = scopes if isinstance(scopes, list) else scopes.split() if isinstance(scopes, str) else []
        return f"jwt {claims['iss']} {claims['sub']}", list(granted)

    async def _key(self, id: str | None) -> jwt.PyJWK:
        asked_at = anyio.current_time()
        is_stale = asked_at > self._fetched_at + _FRESH_SECONDS and not self._fetching.locked()
        if is_stale or not self._matching(id):  # an unknown id may be a key that has just been rotated in
            async with self._fetching:
                if self._fetched_at < asked_at:
                    await anyio.sleep_until(self._fetched_at + _SECONDS_BETWEEN_FETCHES)
                    await self._fetch()
        if not self._keys:
            raise overloaded("The issuer's keys cannot be fetched (auth.jwks_url)", None)
        if key := self._matching(id):
            return key
        raise ValueError("The token is signed with an unknown key")

    def _matching(self, id: str | None) -> jwt.PyJWK | None:
        return next(
            (key for key in self._keys if key.key_id == id or (id is None and len(self._keys) == 1)), None
        )

    async def _fetch(self) -> None:
        """Fetch the issuer's keys. On failure the known keys stay in use."""
        try:
            with anyio.fail_after(_FETCH_SECONDS):
                fetched = await download.get(as_url(self._auth.jwks_url or ""), _MAX_KEY_SET_BYTES)
            published = jwt.PyJWKSet(json.loads(fetched.body)["keys"]).keys
            self._keys = [
                key for key in published if key.key_type in _ALGORITHMS and key.public_key_use != "enc"
            ]
        except UpstreamError as error:
            log("error", "keys not fetched", cause=f"the issuer {error}")
        except (jwt.PyJWTError, TimeoutError, ValueError, LookupError, TypeError) as error:
            log("error", "keys not fetched", cause=type(error).__name__)
        self._fetched_at = anyio.current_time()
