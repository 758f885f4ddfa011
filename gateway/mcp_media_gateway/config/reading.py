"""Reading a config file, in TOML or as a client's JSON."""

import os
from pathlib import Path

from mcp_media_gateway.config.files import ConfigFile


def read(path: str) -> ConfigFile:
    from mcp_media_gateway.client_files.text_file import TextFile

    location = os.path.abspath(os.path.expanduser(path))
    text = TextFile(Path(location)).text
    if path.lower().endswith((".json", ".jsonc")) or text.lstrip().startswith(("{", "/")):
        from mcp_media_gateway.config import client_json

        return client_json.translate(path, location, text)

    from mcp_media_gateway.client_files import toml

    return ConfigFile(path, toml.parse(path, text), os.path.dirname(location))
