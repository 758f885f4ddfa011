"""Where originals and oversized content are kept.

    objects    what callers use: put, find, read, attach, list and clear
    saving     a copy under the file's own name
    layout     the keys, and what a record holds
    integrity  refusing a file that was edited on disk
    sweeper    when the store is swept
    eviction   what a sweep removes
    backend    what a place to keep bytes must offer; `folder` and `bucket` are the two

Knows nothing of messages. Imports only settings, URIs, logs, `system` and `gateway_codecs`.
"""

from pathlib import Path

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.config import settings
from mcp_media_gateway.store.backend import StoreError, Unreachable
from mcp_media_gateway.store.folder import Folder
from mcp_media_gateway.store.layout import FOLDER
from mcp_media_gateway.store.objects import Store, Stored, Summary

__all__ = ["Store", "StoreError", "Stored", "Summary", "Unreachable", "open_store"]


def open_store(config: settings.Store) -> Store:
    if config.url and config.url.startswith("s3://"):
        from mcp_media_gateway.store.bucket import Bucket

        return Store(Bucket(f"{config.url.rstrip('/')}/{FOLDER}"), config)
    if config.url:
        return Store(Folder(Path(config.url).absolute() / FOLDER), config)
    import platformdirs

    return Store(Folder(platformdirs.user_cache_path(PROGRAM, appauthor=False) / FOLDER), config)
