"""The words that start this gateway from a client, which may have a bare PATH."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.errors import UsageError

# Where uvx and `pipx run` build environments that they later delete.
_TEMPORARY = re.compile(r"(?i)/((archive|environments|builds)-v\d+|pipx/\.?cache|\.?caches?/pipx)/")


def find() -> list[str]:
    if _is_temporary(sys.prefix):
        folders = os.get_exec_path()
    else:
        # The path that was typed comes first: it is often a link that outlives upgrades.
        typed = Path(sys.argv[0])
        folders = [str(typed.absolute().parent)] if typed.stem == PROGRAM else []
        folders.append(sysconfig.get_path("scripts"))
    name = PROGRAM + ".exe" if os.name == "nt" else PROGRAM
    for folder in folders:
        script = shutil.which(os.path.abspath(os.path.join(folder, name)))
        if script and not _is_temporary(script):
            return [script]
    if _is_temporary(sys.prefix):
        raise UsageError(
            "this copy is temporary, and a client would lose it; "
            "install the gateway with `uv tool install` or `pipx install`, then wrap again"
        )
    # -P keeps a folder of that name in the server's working directory from being imported instead.
    return [sys.executable, "-P", "-m", "mcp_media_gateway"]


def _is_temporary(path: str) -> bool:
    return bool(_TEMPORARY.search(f"{Path(path).resolve().as_posix()}/"))
