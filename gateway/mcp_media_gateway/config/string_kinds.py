"""Kinds of string. Each function returns the normal form, or raises a ValueError that quotes no secret."""

import os
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from mcp_media_gateway.config import profiles
from mcp_media_gateway.config.suggestions import suggest

_NAME = r"[a-z0-9][a-z0-9!#$&^_.+-]*"  # RFC 6838, 4.2
_TOP_LEVEL = "application|audio|font|haptics|image|message|model|multipart|text|video"


def _media_type(text: str, pattern: str, example: str) -> str:
    from gateway_codecs import essence

    name = text.strip().lower() if "*" in text else essence(text)
    if not re.fullmatch(pattern, name):
        raise ValueError(f'"{text}" is not a MIME type such as {example}')
    return name


def image_type(text: str) -> str:
    return _media_type(text, f"image/{_NAME}", "image/png")


def audio_type(text: str) -> str:
    return _media_type(text, f"audio/{_NAME}", "audio/mpeg")


def type_pattern(text: str) -> str:
    return _media_type(text, rf"\*/\*|({_TOP_LEVEL})/(\*|{_NAME})", "application/pdf, audio/* or */*")


def url(text: str) -> str:
    text = text.strip()
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not text.isprintable() or " " in parts.netloc:
        raise ValueError("expected a URL such as https://example.com/mcp")
    return text


def host(text: str) -> str:
    if not re.fullmatch(r"[^\s/@,]+", text := text.strip()):
        raise ValueError("expected a host such as example.com, with no scheme or path")
    return text.lower()


def token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text := text.strip()):
        raise ValueError("a token must be printable ASCII with no spaces, and not empty")
    return text


def scope(text: str) -> str:
    if not re.fullmatch(r"[!#-\[\]-~]+", text := text.strip()):  # RFC 6749, 3.3
        raise ValueError("a scope must be one word of printable ASCII, with no quote or backslash")
    return text


def caller_name(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("a caller's name must be printable, and not empty")
    return text


def header_name(text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", text, re.ASCII):  # RFC 9110, 5.6.2
        raise ValueError("a header's name must be one word, such as X-Api-Key")
    return text


def header_value(text: str) -> str:
    if not re.fullmatch(r"[\t -~]*", text := text.strip()):
        raise ValueError("a header's value must be printable ASCII on one line")
    return text


def variable_name(text: str) -> str:
    if not text or "=" in text:
        raise ValueError('a variable\'s name cannot be empty or hold "="')
    return text


def server_name(text: str) -> str:
    # Clients drop such segments from a URL, percent-encoded or not.
    if not text.isprintable() or {"", ".", ".."} & set(text.split("/")):
        raise ValueError(f"{text!r} cannot name a server, as it would not survive in a URL's path")
    return text


def profile_name(text: str) -> str:
    name = text.strip().lower()
    if name != "default" and name not in profiles.by_name():
        raise ValueError(f'no profile named "{text}"; {suggest(text, profiles.by_name())}')
    return name


def program(text: str) -> str:
    if not text.strip():
        raise ValueError("expected a program's name or path")
    return os.path.expanduser(text)


def by_name(base: str) -> dict[str, Callable[[str], str]]:
    """Every kind by name. Relative folders start from `base`."""

    def folder(text: str) -> str:
        if not text.strip():
            raise ValueError("expected a folder")
        return os.path.abspath(os.path.join(base, os.path.expanduser(text)))

    def store_url(text: str) -> str:
        if re.match(r"s3://[^/\s]", text):
            return text
        if "://" in text:
            raise ValueError("expected a folder or s3://bucket/prefix")
        return folder(text)

    def speech_model(text: str) -> str:
        """Make a folder absolute. Any other text is a name on the hub."""
        return folder(text) if text.startswith((".", "~")) or os.path.isdir(folder(text)) else text

    media = image_type, audio_type, type_pattern
    network = url, host, token, scope, header_name, header_value
    names = variable_name, server_name, caller_name, profile_name
    return {
        form.__name__: form for form in (*media, *network, *names, program, folder, store_url, speech_model)
    }
