"""${VAR} and ${VAR:-default} in a file's strings. $${ is a literal ${."""

import os
import re

from mcp_media_gateway.config.suggestions import closest

_REFERENCE = re.compile(r"\$\$\{|\$\{(?P<body>[^}]*)(?P<closed>\}?)")
_BODY = re.compile(r"(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>(?:(?!\$\{).)*))?", re.DOTALL)


def expand(text: str) -> str:
    return _REFERENCE.sub(_value, text)


def _value(reference: re.Match[str]) -> str:
    if reference["body"] is None:
        return "${"
    if reference["body"].startswith("input:"):
        raise ValueError("only VS Code can ask for an ${input:...}; use ${VAR} instead")
    body = _BODY.fullmatch(reference["body"])
    if not body or not reference["closed"]:
        raise ValueError("expected ${VAR} or ${VAR:-default}; write $${ for a literal ${")
    value = os.environ.get(body["name"])
    if body["default"] is not None:
        return value or body["default"]
    if value is None:
        match = closest(body["name"], os.environ, cutoff=0.85)
        raise ValueError(
            f"variable {body['name']} is not set" + (f"; did you mean {match}?" if match else "")
        )
    return value


def referenced(value: object) -> set[str]:
    """The variables that a string, list or table refers to."""
    if isinstance(value, str):
        bodies = (_BODY.fullmatch(reference["body"] or "") for reference in _REFERENCE.finditer(value))
        return {body["name"] for body in bodies if body}
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {name for item in items for name in referenced(item)}
