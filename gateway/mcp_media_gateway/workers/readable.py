"""What a confined worker may read: code, fonts, facts about the machine, and models."""

import glob
import mimetypes
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder

import gateway_codecs
import mcp_media_gateway

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64", "/etc/ld.so.cache"),
    *("/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew/Cellar"),
    *("/usr/share", "/etc/localtime", *mimetypes.knownfiles),
    *("/etc/fonts", "/usr/local/share/fonts", "/var/cache/fontconfig"),
    *("/dev/null", "/dev/urandom", "/proc/self", "/proc/cpuinfo", "/proc/meminfo"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup"),
)
# A variable that lists folders, its default, and what is needed within each.
_BY_VARIABLE = (
    ("HOME", "~", (".fonts", ".fonts.conf", ".fonts.conf.d", ".fontconfig")),
    ("XDG_DATA_HOME", "~/.local/share", ("fonts",)),
    ("XDG_DATA_DIRS", "", ("fonts",)),
    ("XDG_CONFIG_HOME", "~/.config", ("fontconfig",)),
    ("XDG_CACHE_HOME", "~/.cache", ("fontconfig",)),
    ("FONTCONFIG_FILE", "", ("",)),
    ("FONTCONFIG_PATH", "", ("fonts.conf", "conf.d")),
    ("LD_LIBRARY_PATH", "", ("*.so", "*.so.*")),
    ("PYTHONPYCACHEPREFIX", "", ("",)),
)


def paths(models: Sequence[str], private: Sequence[str]) -> Iterator[str]:
    """Files, and folders with all below them. Nothing `private` is among them, wherever it lies."""
    hidden = [os.path.realpath(path) for path in private]
    # The files of a model in the Hugging Face cache are links that lead out of its folder.
    linked = (file for model in models for file in _entries(model) if os.path.isfile(file))
    for path in dict.fromkeys(map(os.path.realpath, (*_SYSTEM, *_code(), *_configured(), *models, *linked))):
        yield from _without(hidden, path)


def keep_importable(private: Sequence[str]) -> None:
    """Find the modules now in any folder of packages that cannot be listed later, as it holds a secret."""
    hidden = [os.path.realpath(path) for path in private]
    for folder in filter(_holds_packages, sys.path):
        if any(_is_within(path, os.path.realpath(folder)) for path in hidden):
            sys.meta_path.append(_FoundModules(folder))


class _FoundModules:
    def __init__(self, folder: str) -> None:
        names = {name.partition(".")[0] for name in os.listdir(folder)}
        self._specs = {name: PathFinder.find_spec(name, [folder]) for name in names if name.isidentifier()}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._specs.get(name)


def _code() -> Iterator[str]:
    """Yield the folders of Python's code. Not all of `sys.path`, which may name a project or a home."""
    for prefix in (sys.prefix, sys.base_prefix, sys.base_exec_prefix):
        yield from (os.path.join(prefix, name) for name in ("lib", sys.platlibdir))
    yield from filter(_holds_packages, sys.path)
    yield from (*gateway_codecs.__path__, *mcp_media_gateway.__path__)


def _holds_packages(folder: str) -> bool:
    if os.path.basename(folder) in ("site-packages", "dist-packages"):
        return os.path.isdir(folder)
    return any(entry.endswith(".dist-info") for entry in _entries(folder))


def _configured() -> Iterator[str]:
    for variable, default, patterns in _BY_VARIABLE:
        for folder in filter(None, (os.getenv(variable) or default).split(os.pathsep)):
            for pattern in patterns:
                yield from glob.glob(f"{glob.escape(os.path.expanduser(folder))}/{pattern}".rstrip("/"))


def _without(hidden: Sequence[str], path: str) -> Iterator[str]:
    """Yield the path, or if a hidden path is below it, its other entries. Landlock has no exceptions."""
    if any(_is_within(path, secret) for secret in hidden):
        return
    if not any(_is_within(secret, path) for secret in hidden):
        yield path
        return
    for entry in _entries(path):
        if not os.path.islink(entry):
            yield from _without(hidden, entry)


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _entries(folder: str) -> Iterable[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    return ()
