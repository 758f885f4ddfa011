"""The command line. `arguments` defines it; each command is a module with `main(args) -> int`.
`output` prints lines for a person, `features` is what `status` knows of the extras, and `speech` downloads
the model for `wrap` and `check`.

A command may import anything in the gateway. It is itself imported only when it is run, which keeps
the start of `run` short.
"""

import errno
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.cli.arguments import parse
from mcp_media_gateway.errors import UsageError, first_of


def main(argv: Sequence[str] | None = None) -> NoReturn:
    _search_pythonpath_last()
    # except*, because a command's task group wraps whatever is raised inside it.
    try:
        try:
            args = parse(sys.argv[1:] if argv is None else argv)
            status = import_module(f"mcp_media_gateway.cli.{args.module}").main(args)
        finally:
            if sys.stdout and not sys.stdout.closed:
                sys.stdout.flush()
    except* UsageError as group:
        print(f"{PROGRAM}: {' '.join(str(first_of(group)).splitlines())}", file=sys.stderr)
        status = 2
    except* KeyboardInterrupt:
        status = 130
    except* OSError as group:
        if not _is_closed_pipe(first_of(group)):
            raise
        # Python flushes stdout again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status)


def _search_pythonpath_last() -> None:
    """A wrapped entry's PYTHONPATH is meant for its server, whose libraries must not replace ours."""
    if theirs := os.environ.get("PYTHONPATH"):
        sys.path.sort(key={*map(os.path.abspath, theirs.split(os.pathsep))}.__contains__)


def _is_closed_pipe(error: BaseException) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None  # which is how Windows reports one
    return isinstance(error, BrokenPipeError)
