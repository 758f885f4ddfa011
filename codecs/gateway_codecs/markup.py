"""Recognise SVG, HTML, JSON, RTF and PostScript from how they start."""

import re

from .charsets import preview
from .labels import RTF, SVG
from .types import Sliceable

_HEAD = 4096
_LONG_PROLOG = 65536

# What may precede the root element.
_PROLOG = r"""(?sx)(?:
    \s++ | <\?.*?\?> | <!--.*?--> | <!(?i:doctype)\s (?P<doctype>[^\[>]*+) (?:\[.*?\]\s*+)? >
)*"""
_SVG_ROOT = r"<(?:[\w.-]+:)?svg[\s/>]"
_HTML_ROOT = r"(?i)<(?:html|head|body|title|meta|h1|center)[\s/>]"


def document_type(data: Sliceable) -> str | None:
    text = (preview(data[:_HEAD]) or "").lstrip()
    if text.startswith("<"):
        may_have_long_prolog = len(data) > _HEAD and text.startswith(("<?", "<!"))
        return _markup_type(text) or (
            _markup_type(preview(data[:_LONG_PROLOG]) or "") if may_have_long_prolog else None
        )
    if text.startswith("{\\rtf1"):
        return RTF
    if text.startswith("%!PS"):
        return "application/postscript"
    if text.startswith(("{", "[")) and _is_json(text, cut_short=len(data) > _HEAD):
        return "application/json"
    return None


def _markup_type(text: str) -> str | None:
    prolog = re.match(_PROLOG, text)
    assert prolog  # It may be empty.
    root = text[prolog.end() : prolog.end() + 64]
    if re.match(_SVG_ROOT, root):
        return SVG
    if re.match(_HTML_ROOT, root) or (prolog["doctype"] or "").strip().lower().startswith("html"):
        return "text/html"
    return None


def _is_json(text: str, cut_short: bool) -> bool:
    import json

    if text.startswith("[" * 100):  # how deep the parser goes before it gives up depends on the Python
        return False
    try:
        json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        ran_out = error.msg.startswith("Unterminated") or error.pos >= len(text) - len("-Infinity")
        return cut_short and ran_out
    except (RecursionError, ValueError):
        return False
    return True
