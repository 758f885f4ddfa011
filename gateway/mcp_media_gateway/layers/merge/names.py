"""What the client calls a server's tools, prompts and tasks. It follows from the two names alone."""

import hashlib
import re

from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Object

SEPARATOR = "__"
NAMED_LISTS = ("tools/list", "prompts/list")
# Clients allow 60 to 64 characters, of which they take some for a prefix of their own.
_MAX_NAME_LENGTH = 48
_KEPT_KEY_LENGTH = 16
_SHORTENED = re.compile(r"_[0-9a-f]{8}\Z")
_REFUSED_BY_MODEL_APIS = re.compile(r"[^A-Za-z0-9_-]")
_RELATED_TASK = "io.modelcontextprotocol/related-task"


def _digest(text: str) -> str:
    return hashlib.sha256(rawjson.utf8(text)).hexdigest()


def key_of(server: str) -> str:
    """Return the server's prefix: its name, unless that is unsafe in a tool's name or next to `__`."""
    if re.fullmatch(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*", server):
        return server
    return "-".join([*(re.findall(r"[A-Za-z0-9]+", server) or ["server"]), _digest(server)[:6]])


def shown(key: str, name: str, method: str = "tools/list") -> str:
    """Return the name that the client sees. One that had to change ends in a hash, to stay unique."""
    whole = key + SEPARATOR + name
    safe = _REFUSED_BY_MODEL_APIS.sub("_", name) if method == "tools/list" else name
    if safe == name and len(whole) <= _MAX_NAME_LENGTH:
        return whole
    return f"{(key[:_KEPT_KEY_LENGTH] + SEPARATOR + safe)[: _MAX_NAME_LENGTH - 9]}_{_digest(whole)[:8]}"


def may_be_shortened(name: str, key: str) -> bool:
    return name.startswith(key[:_KEPT_KEY_LENGTH] + SEPARATOR) and bool(_SHORTENED.search(name))


def _task_holders(part: Object) -> list[Object]:
    if part.keys().isdisjoint(("taskId", "task", "_meta")):
        return []
    related = rawjson.open_object(rawjson.open_object(part, "_meta"), _RELATED_TASK)
    return [each for each in (part, rawjson.open_object(part, "task"), related) if "taskId" in each]


def prefix_tasks(key: str, part: Object) -> bool:
    """Prefix the task ids in a result or in params, and return whether there were any."""
    for holder in (holders := _task_holders(part)):
        holder["taskId"] = f"{key}{SEPARATOR}{rawjson.string(holder['taskId'])}"
    return bool(holders)


def restore_tasks(key: str, part: Object) -> bool:
    for holder in (holders := _task_holders(part)):
        holder["taskId"] = (rawjson.string(holder["taskId"]) or "").removeprefix(key + SEPARATOR)
    return bool(holders)
