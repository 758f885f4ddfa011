"""Reading a config file, and replacing it safely."""

import codecs
import os
import stat
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

from mcp_media_gateway.client_files import backups
from mcp_media_gateway.errors import UsageError


class TextFile:
    """A file as it was when read. Line endings are not translated."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._data = path.read_bytes()
            self.text = self._data.decode("utf-8-sig")
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None

    def replace(self, text: str) -> Path:
        """Replace the file atomically, through any link, keeping its mode, owner and BOM.

        Return the backup.
        """
        data = text.encode("utf-8-sig" if self._data.startswith(codecs.BOM_UTF8) else "utf-8")
        target = self.path.resolve()
        if not os.access(target, os.W_OK):
            raise UsageError(f"{self.path}: the file is read-only")
        created = []
        try:
            place = backups.place_for(self.path)
            place.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            place.parent.mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"{self.path}: cannot back it up in {error.filename}: {error.strerror}"
            ) from None
        try:
            like = target.stat()
            created.append(new := _create(target, "new", data, like))
            new.chmod(stat.S_IMODE(like.st_mode))
            created.append(backup := _create(place, backups.SUFFIX, self._data, like))
            if target.read_bytes() != self._data:
                raise UsageError(
                    f"{self.path}: another program just changed it; quit the client and try again"
                )
            os.replace(new, target)
            created.clear()
        except OSError as error:
            raise UsageError(f"{self.path}: cannot write: {error.strerror}") from None
        finally:
            for path in created:
                path.unlink()
        return backup


def _create(beside: Path, suffix: str, data: bytes, like: os.stat_result) -> Path:
    """Writes NAME.SUFFIX-N for the first free N. Only its owner can read it: these files hold keys."""
    names = (beside.with_name(f"{beside.name}.{suffix}-{number}") for number in count(1))
    path = next(name for name in names if not os.path.lexists(name))
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        try:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                file.close()
            path.unlink()
            raise
    if sys.platform != "win32":
        with suppress(OSError):  # Only root may give a file away.
            os.chown(path, like.st_uid, like.st_gid)
    return path
