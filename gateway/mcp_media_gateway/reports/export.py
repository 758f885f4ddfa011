"""A report as JSON: its fields, but no payload and only the start of a long text."""

import json
from dataclasses import fields, is_dataclass

import msgspec

from mcp_media_gateway.reports.blocks import excerpt

_MAX_TEXT_LENGTH = 2000


def as_json(report: object) -> str:
    """ASCII only, so that it survives any code page and no terminal acts on it."""
    return json.dumps(report, indent=2, default=_shown_fields)


def _shown_fields(part: object) -> object:
    if not is_dataclass(part):
        return msgspec.to_builtins(part)  # settings
    shown = {each.name: getattr(part, each.name) for each in fields(part) if each.repr}
    return {
        name: excerpt(each, _MAX_TEXT_LENGTH) if type(each) is str else each for name, each in shown.items()
    }
