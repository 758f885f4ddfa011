"""From flags, the environment and a file to typed settings.

    settings     every setting, its type, default and meaning
    layout       where each may be written
    profiles     named sets of settings, from profiles.toml
    files        a config file as a table, from `reading` it; client_json translates a client's
    overrides    --set, other flags and MCP_MEDIA_GATEWAY_* variables as tables
    validation   one table checked against the layout
    string_kinds MIME types, URLs, headers, folders
    variables    ${VAR}
    suggestions  what a misspelt name probably meant
    tables       settings as nested dictionaries, and merging them
    loading      the tables merged by precedence, and the rules that span settings
    embedded     the same for a gateway inside a Python program
    model        the result: Config and Server
    serving      what `serve` demands of it, and what a reload cannot change
    secrets      what a child process must not inherit

May import `errors`, `client_files` and `gateway_codecs`. It is on the start-up path of `run`, so a module
that only some inputs need is imported where it is used.
"""

from mcp_media_gateway.config.loading import load
from mcp_media_gateway.config.model import Config, Server

__all__ = ["Config", "Server", "load"]
