"""The number of files, pipes and sockets that the process may have open."""

import sys
from contextlib import suppress

_MAX_DESCRIPTORS = 10_240 if sys.platform == "darwin" else 65_536  # macOS refuses more than its OPEN_MAX


def allow_many_descriptors() -> None:
    """Raise the limit, which starts at 256 or 1,024: a hundred sessions can use that up."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MAX_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _MAX_DESCRIPTORS)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
