"""How a change is described, in the log, the history and the reports alike."""

# Each completes "because". A step may give a more precise cause instead.
CAUSES = {
    "relabel": "its label is not the usual name for the type of its bytes",
    "base64": "its data is not plain base64",
    "shape": "its members are not those that MCP defines",
    "block": "its bytes do not belong in a block of that type",
    "url": "it has a URL in place of its data",
    "revision": "the protocol revision does not allow such a block there",
    "copy": "structuredContent holds a copy of a block that changed",
    "icons": "content.icons is strip",
    "broken": "it cannot be decoded",
    "suspect": "its header or trailer is wrong",
    "convert_image": "the client does not take an image of its type, size or dimensions",
    "tile": "it is too long to be legible when scaled down",
    "convert_audio": "the client does not take audio of its type, rate or size",
    "document": "the client does not give such a file to its model",
    "ocr": "the client does not give pictures to its model",
    "stills": "the client does not give video to its model",
    "transcript": "the client does not give sound to its model",
    "duration": "the client does not give sound to its model, and no transcript can be made",
    "unreadable": "its content cannot be read",
    "not_ready": "its content could not be read in time",
    "shield": "the client fails on a first text that is JSON but no object",
    "offer": "the file is too long for a model to copy into a call",
    "link": "the client cannot take it inline",
    "link_style": "the client drops or mishandles links",
    "lift": "the client does not give its model a file in that form",
    "inline": "the client does not follow links",
    "attach": "the result only names a file that the tool saved",
    "marker": "a model cannot read a file as base64",
    "cut": "the text is longer than the client takes",
    "long": "the client drops the middle of a long text",
    "overflow": "nothing that is valid fits the size limit",
    "structured": "the client hides content beside structuredContent",
    "empty": "model APIs refuse empty content",
    "substitute": "an argument refers to a file",
    "restore": "an argument holds a marker",
    "refuse": "a marker or reference in the arguments cannot be resolved",
    "parameter": "a tool takes a file, for which a reference can stand",
    "schema": "the client would refuse a changed result under its output schema",
}
TOOL_LIST_KINDS = ("parameter", "schema")
"""These come with every session, and say nothing of a server's media."""

_TOKEN = "token "
_DIGEST_DIGITS = 8


def fields(kind: str, details: dict[str, object]) -> dict[str, object]:
    """Return a change's fields, with its cause. An unchanged `size` becomes both `before` and `after`."""
    size = details.get("size")
    whole = {
        "was": details.get("was"),
        "to": details.get("to"),
        "before": details.get("before", size),
        "after": details.get("after", size),
        "cause": details.get("cause") or CAUSES.get(kind),
        "detail": details.get("detail"),
    }
    return {name: value for name, value in whole.items() if value is not None}


def caller_name(caller: str | None) -> str | None:
    """Shorten a token's digest: it still tells callers apart, but cannot confirm a guessed token."""
    return caller[: len(_TOKEN) + _DIGEST_DIGITS] if caller and caller.startswith(_TOKEN) else caller
