"""What the client calls a server's tools, prompts and tasks. It follows from the two names alone."""

import hashlib
import re

from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Object

SEPARATOR = "__"
NAMED_LISTS = ("tools/list", "prompts/list")
# Clients allow 60 to 64 characters, of which they take some for a prefix of their own.
_LONGEST = 48
_KEPT_OF_KEY = 16
_SHORTENED = re.compile(r"_[0-9a-f]{8}\Z")
_REFUSED_BY_MODEL_APIS = re.compile(r"[^A-Za-z0-9_-]")
_RELATED_TASK = "io.modelcontextprotocol/related-task"


def _digest(text: str) -> str:
    return hashlib.sha256(rawjson.utf8(text)).hexdigest()


def key_of(server: str) -> str:
    """The server's name, unless a tool's name cannot hold it or it would blur the separator."""
    if re.fullmatch(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*", server):
        return server
    return "-".join([*(re.findall(r"[A-Za-z0-9]+", server) or ["server"]), _digest(server)[:6]])


def shown(key: str, name: str, method: str = "tools/list") -> str:
    """A name that has to change ends in a hash, which keeps it apart from any other."""
    whole = key + SEPARATOR + name
    safe = _REFUSED_BY_MODEL_APIS.sub("_", name) if method == "tools/list" else name
    if safe == name and len(whole) <= _LONGEST:
        return whole
    return f"{(key[:_KEPT_OF_KEY] + SEPARATOR + safe)[: _LONGEST - 9]}_{_digest(whole)[:8]}"


def may_be_shortened(name: str, key: str) -> bool:
    return name.startswith(key[:_KEPT_OF_KEY] + SEPARATOR) and bool(_SHORTENED.search(name))


def _task_holders(part: Object) -> list[Object]:
    if part.keys().isdisjoint(("taskId", "task", "_meta")):
        return []
    related = rawjson.open_object(rawjson.open_object(part, "_meta"), _RELATED_TASK)
    return [each for each in (part, rawjson.open_object(part, "task"), related) if "taskId" in each]


def show_tasks(key: str, part: Object) -> bool:
    """Prefix the task ids in a result or in params. Tells whether there were any."""
    for holder in (holders := _task_holders(part)):
        holder["taskId"] = f"{key}{SEPARATOR}{rawjson.string(holder['taskId'])}"
    return bool(holders)


def restore_tasks(key: str, part: Object) -> bool:
    for holder in (holders := _task_holders(part)):
        holder["taskId"] = (rawjson.string(holder["taskId"]) or "").removeprefix(key + SEPARATOR)
    return bool(holders)
