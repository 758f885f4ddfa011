"""The keys of the store, and what a record holds. docs/store.md describes them."""

import hashlib
import re
from collections.abc import Iterable

import msgspec

FOLDER = "v1"
SECRET = "secret"
RECORD, EXTRACT, PARTIAL = ".record", ".extract", ".partial"

ID = re.compile(r"[0-9a-f]{32}")
LABEL = re.compile(r"[a-z0-9-]+")
_DIGEST_LENGTH = 40
_OURS = re.compile(r"[0-9a-f]{40}(?=\.|$)|[0-9a-f]{32}(?=\.)")


class Record(msgspec.Struct, omit_defaults=True, gc=False):
    """One delivery. The first release wrote no member that has a default."""

    extension: str
    mime: str
    size: int
    is_text: bool
    owner: str | None
    expires: float
    key: str | None = None
    caller: str | None = None
    name: str | None = None
    source: str | None = None
    server: str | None = None
    tool: str | None = None

    @property
    def holder(self) -> str:
        """Whose share of the store it counts towards."""
        return self.caller or self.owner or ""

    def content_key(self, id: str) -> str:
        return self.key or id + self.extension


def parse_record(text: bytes | None) -> Record | None:
    try:
        return msgspec.json.decode(text or b"", type=Record)
    except ValueError:
        return None


def stem(key: str) -> str | None:
    """The ID or digest that a key starts with. None for the secret, and for what others put there."""
    return found[0] if (found := _OURS.match(key)) else None


def is_content(key: str) -> bool:
    return not key.endswith((RECORD, EXTRACT, PARTIAL))


def extract_key(content_key: str, label: str) -> str:
    if not LABEL.fullmatch(label):
        raise ValueError(f"a label must match {LABEL.pattern}")
    return f"{stem(content_key)}.{label}{EXTRACT}"


def content_digest(holder: str, pieces: Iterable[bytes]) -> str:
    """A digest of the holder and the bytes. Holders share nothing, so none learns what another has."""
    digest = hashlib.sha256(f"{holder}\n".encode())
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:_DIGEST_LENGTH]


def name_digest(name: str | None) -> str | None:
    return name and hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
