"""Starting a child process. Needs no event loop, so a server can boot while the gateway is still loading."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

MARK_PREFIX = "MCP_GATEWAY_CHILD_"
_WINDOWS_PROGRAMS = (".com", ".exe", ".bat", ".cmd")


class Spawned(NamedTuple):
    process: "subprocess.Popen[bytes]"
    stdin: int
    stdout: int
    mark: str
    """A variable that its descendants inherit, by which they can be found after losing their parent."""
    kill_job: Callable[[], None] | None
    """On Windows, kills it with all its descendants."""


def find_program(command: str, env: Mapping[str, str], cwd: str | None) -> str | None:
    """Search the child's own PATH. On Windows this also turns `npx` into `npx.cmd`."""
    if os.path.dirname(command):
        command = os.path.abspath(os.path.join(cwd or "", command))
    if sys.platform != "win32":
        return shutil.which(command, path=env.get("PATH"))
    # Some versions of `which` add no extension to a path, and some find the shell script beside `npx.cmd`.
    extensions = (env.get("PATHEXT") or ";".join(_WINDOWS_PROGRAMS)).lower().split(";")
    names = [command] if command.lower().endswith(_WINDOWS_PROGRAMS) else []
    names += [command + extension for extension in extensions if extension in _WINDOWS_PROGRAMS]
    folders = [*(folder.strip('"') for folder in env.get("PATH", "").split(";") if folder), cwd or ""]
    paths = (os.path.abspath(os.path.join(folder, name)) for folder in folders for name in names)
    return next(filter(os.path.isfile, paths), None)


def spawn(
    argv: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    stderr: int | None,
    *,
    in_our_session: bool = False,
) -> Spawned:
    """Start a process with pipes for its stdin and stdout.

    Linux shares the processors between sessions first, so its niceness counts only if it is `in_our_session`.
    """
    mark = MARK_PREFIX + os.urandom(8).hex().upper()
    its_input, our_output = os.pipe()
    our_input, its_output = os.pipe()
    try:
        process, kill_job = _start(
            argv,
            {**env, mark: "1"},
            in_our_session,
            stdin=its_input,
            stdout=its_output,
            stderr=stderr,
            cwd=cwd,
        )
    except BaseException:
        os.close(our_output)
        os.close(our_input)
        raise
    finally:
        os.close(its_input)
        os.close(its_output)
    return Spawned(process, our_output, our_input, mark, kill_job)


def _start(
    argv: Sequence[str], env: Mapping[str, str], in_our_session: bool, **options: Any
) -> tuple["subprocess.Popen[bytes]", Callable[[], None] | None]:
    if sys.platform == "win32":
        from mcp_media_gateway.system import windows

        return windows.start(argv, env, **options)
    options |= {"process_group": 0} if in_our_session else {"start_new_session": True}
    return subprocess.Popen(argv, env=env, **options), None
