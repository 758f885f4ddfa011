"""What `wrap` says of servers that answer with only the path of a file that they saved.

It is a hint and not a default, because `files.folders` also lets the model send that folder's files.
"""

import re
import sys
from itertools import pairwise

from mcp_media_gateway.client_files.entries import Entry, command_line
from mcp_media_gateway.client_files.prefix import Wrapped

_TEMP_VARIABLE = "TEMP" if sys.platform == "win32" else "TMPDIR"

# A pattern for the server's package or program, and the hint.
_HINTS = {
    r"@playwright[/\\]mcp|playwright-mcp": (
        "For the model to get its downloads, add --set files.folders={output_dir} after run in this entry."
    ),
    r"chrome-devtools-mcp": (
        f"For the model to get large screenshots, make a folder for this server, set {_TEMP_VARIABLE} to it"
        " in this entry's env, and add --set files.folders=FOLDER after run."
    ),
}


def hint_for(entry: Entry, wrapped: Wrapped) -> str | None:
    """Return the hint for this server, unless the entry has the setting or may have it in a config file."""
    if re.search(r"files\.folders|FILES__FOLDERS|--config|GATEWAY_CONFIG", _gateway_settings(entry, wrapped)):
        return None
    words = command_line(entry.value) or command_line(entry.value, one_array=True) or []
    options = dict(pairwise(part for word in words for part in word.split("=", 1)))
    for program, hint in _HINTS.items():
        if any(re.search(rf"(^|[/\\])({program})($|[@/\\]|\.cmd$)", word) for word in words):
            return hint.format(output_dir=options.get("--output-dir", ".playwright-mcp"))
    return None


def _gateway_settings(entry: Entry, wrapped: Wrapped) -> str:
    """The gateway's options and the names of the entry's variables, under any key."""
    variables = (name for table in entry.value.values() if isinstance(table, dict) for name in table)
    return " ".join([*wrapped.options, *variables])
