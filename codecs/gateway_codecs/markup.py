"""Recognise SVG, HTML, JSON, RTF, PostScript and mail from how they start."""

import re

from .charsets import preview
from .labels import EML, MBOX, RTF, SVG
from .types import Sliceable

_HEAD = 4096
_LONG_PROLOG = 65536
_MAIL_HEAD = 16384

# What may precede the root element.
_PROLOG = r"""(?sx)(?:
    \s++ | <\?.*?\?> | <!--.*?--> | <!(?i:doctype)\s (?P<doctype>[^\[>]*+) (?:\[.*?\]\s*+)? >
)*"""
_SVG_ROOT = r"<(?:[\w.-]+:)?svg[\s/>]"
_HTML_ROOT = r"(?i)<(?:html|head|body|title|meta|h1|center)[\s/>]"

# The line that opens each message of an mbox (RFC 4155), which a header must follow.
MBOX_SEPARATOR = r"From (?:[^\s@]++@\S++|[^\r\n]{0,300}\d:\d\d[^\r\n]{0,60})\r?\n(?=>?[!-9;-~]+:)"
# git writes a patch as an mbox with this date. It is source code, to be left as it is.
_PATCH_DATE = "Mon Sep 17 00:00:00 2001"
_HEADER_LINES = r"(?:[!-9;-~]++[ \t]*+:.*+\n?(?:[ \t].*+\n?)*+)++"
# Only a mail has the transport fields. A note or a settings file may have the address fields too.
_TRANSPORT_FIELDS = (
    r"received:\s*\(?(?:from|by|qmail)\s",
    r"message-id:\s*+\S+@",
    r"return-path:\s*+(?:<|\S+@)",
    r"delivered-to:.*@",
    r"dkim-signature:",
    r"mime-version:\s*1\.0",
)
_ADDRESS_FIELDS = (r"from:.*(?:\n[ \t].*)?@", r"to:.*(?:\n[ \t].*)?@")
# Without a transport field, any other line shows a memo, of which a mail's text would leave that line out.
_FOREIGN_FIELD = r"""(?imx)^(?! [ \t] | (?:
    from | sender | to | b?cc | date | subject | (?:in-)?reply-to | references | (?:content|x)-[\w-]+
) [ \t]*: )."""
# Words may come first, as in "Found 300 orders:": a few lines, or more before a code fence.
_BEFORE_JSON = r"""(?ix)
    (?: \s*+ (?: [^\s\[{][^\r\n]{0,200}[\r\n]\s*+ ){0,3}? (?: [^\r\n\[{]{1,200}:[ ]* )??
      | (?s:.{0,2000}?) ```(?:json\w*)? \s++
    ) (?=[\[{])"""


def json_start(text: str) -> int | None:
    """Where JSON would begin in a text, after any words that introduce it."""
    return found.end() if (found := re.match(_BEFORE_JSON, text)) else None


def opens_as_json(head: str) -> bool:
    """Whether the start of a text is that of JSON records, perhaps after some words."""
    start = json_start(head)
    return start is not None and bool(re.match(r'\[\s*[\[{]|\{\s*"', head[start:]))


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
    return _mail_type(data) if re.match(r"From |[\w-]+ *:", text or data[:80].decode("latin-1")) else None


def _mail_type(data: Sliceable) -> str | None:
    head = data[:_MAIL_HEAD]
    text = (preview(head) or head.decode("latin-1")).lstrip()  # an attachment may be binary
    if "\n" not in text:
        text = text.replace("\r", "\n")
    separator = re.match(MBOX_SEPARATOR, text)
    if separator and _PATCH_DATE not in separator[0]:
        return MBOX if _is_mail(text[separator.end() :], len(data) > _MAIL_HEAD) else None
    return EML if _is_mail(text, len(data) > _MAIL_HEAD) else None


def _is_mail(text: str, cut_short: bool) -> bool:
    """Whether it is nothing but header fields up to an empty line, and enough of those are a mail's."""
    block = re.match(_HEADER_LINES, text)
    if not block:
        return False

    def count(*fields: str) -> int:
        return sum(bool(re.search(f"(?im)^{field}", block[0])) for field in fields)

    has_body = text.startswith(("\n", "\r\n"), block.end())
    is_all_header = block.end() == len(text) or (cut_short and "\n" not in text[block.end() :])
    transport, addresses = count(*_TRANSPORT_FIELDS), count(*_ADDRESS_FIELDS)
    if transport:  # real mail has malformed lines too, and then needs more evidence
        return transport + addresses + count("subject:") >= (2 if has_body or is_all_header else 4)
    if re.search(_FOREIGN_FIELD, block[0]):
        return False
    return has_body and addresses > 0 and count("from:", "to:", "subject:", "date:") >= 3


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
