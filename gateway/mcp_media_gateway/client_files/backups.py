"""Where the backups of clients' files are kept.

They hold keys, so they stay out of the file's own folder, which may be a repository.
"""

import glob
import hashlib
import os
from pathlib import Path

import platformdirs

from mcp_media_gateway import PROGRAM

SUFFIX = "backup"


def place_for(file: Path) -> Path:
    """The path from which this file's backups are numbered. Projects' files share names, hence the hash."""
    folder = platformdirs.user_state_path(PROGRAM, appauthor=False) / "backups"
    digest = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:8]
    return folder / f"{file.name.lstrip('.')}.{digest}"


def left_beside(file: Path) -> list[Path]:
    """The backups that versions up to 0.2.0 wrote next to the file."""
    return sorted(file.absolute().parent.glob(f"{glob.escape(file.name)}.{SUFFIX}-[0-9]*"))
