"""The files that `files.folders` lets the gateway open for one server. All of it blocks: use a thread."""

import os
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mcp_media_gateway.call import Call
from mcp_media_gateway.system.confined import open_below


def candidates(name: str, call: Call) -> list[Path]:
    """The paths inside the folders that a path or `file:` URI may mean, without looking for the file."""
    folders = call.policy.files.folders
    if name[:5].lower() == "file:":
        try:
            parts = urlsplit(name)
        except ValueError:
            return []
        if parts.netloc not in ("", "localhost"):
            return []
        name = url2pathname(parts.path)
    if "\0" in name:
        return []
    bases = (call.conversation.server.connection.cwd or os.getcwd(), *folders)
    paths = dict.fromkeys(
        Path(os.path.normpath(os.path.join(base, os.path.expanduser(name)))) for base in bases
    )
    roots = {*folders, *map(_resolved, folders)}
    return [path for path in paths if any(path.is_relative_to(root) for root in roots)]


_resolved = lru_cache(maxsize=64)(os.path.realpath)


def read(path: Path, call: Call, max_bytes: float, written: tuple[float, float] | None = None) -> bytes:
    """Read a file inside the folders.

    Raises OSError or ValueError, whose message completes "... cannot be used: ". A file that was `written`
    during a call may lie in a hidden folder, where servers keep their downloads.
    """
    real = Path(os.path.realpath(path))
    roots = (Path(_resolved(folder)) for folder in call.policy.files.folders)
    # By parts: on Windows, paths that differ in case are equal, and folders there may tell them apart.
    inside = [root for root in roots if real.parts[: len(root.parts)] == root.parts and real != root]
    if not inside:
        raise ValueError("it is outside files.folders")
    root = max(inside, key=lambda each: len(each.parts))
    with open_below(root, real.parts[len(root.parts) :], through_hidden=written is not None) as file:
        status = os.fstat(file.fileno())
        if written and not written[0] <= status.st_mtime <= written[1]:
            raise ValueError("it was not written during the call")
        if status.st_size > max_bytes:
            raise ValueError(f"it is over files.max_bytes ({call.policy.files.max_bytes:,})")
        return file.read(status.st_size)
