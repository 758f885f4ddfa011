"""Finding the speech model, and downloading it into the Hugging Face cache.

A model is a folder, or OWNER/NAME on the hub. As a program, this downloads the one that it is given.
"""

import faulthandler
import importlib.util
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcp_media_gateway.errors import UsageError

_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_WEIGHTS = "model.bin"
_NEEDED = (_WEIGHTS, "config.json", "tokenizer.json", "vocabulary.*")
_OPTIONAL = ("preprocessor_config.json",)
_MAYBE_PRIVATE = (401, 403, 404)
_RETRY_SECONDS = 600
_MAX_DOWNLOAD_SECONDS = 3600


class _Attempt(NamedTuple):
    process: "subprocess.Popen[bytes]"
    started_at: float


_attempts: dict[str, _Attempt] = {}


def is_installed() -> bool:
    return importlib.util.find_spec("faster_whisper") is not None


def folder(model: str) -> str | None:
    """Where the model is, if all of it is on this machine."""
    if os.path.isdir(model):
        return os.path.abspath(model)
    if _HUB_NAME.fullmatch(model):
        return _snapshot(_hub_cache(), model) or _remembered(model)
    return None


def remember(model: str) -> None:
    """Record in the default cache that the model is in another.

    Many clients start the gateway without the variables that name that cache.
    """
    if _HUB_NAME.fullmatch(model) and _hub_cache() != _default_cache() and _snapshot(_hub_cache(), model):
        with suppress(OSError):
            _pointer_file(model).parent.mkdir(parents=True, exist_ok=True)
            _pointer_file(model).write_bytes(os.fsencode(_hub_cache().absolute()))


def _remembered(model: str) -> str | None:
    with suppress(OSError):
        if _hub_cache() == _default_cache():
            return _snapshot(Path(os.fsdecode(_pointer_file(model).read_bytes())), model)
    return None


def _pointer_file(model: str) -> Path:
    return _default_cache() / ".locks" / _cached_name(model) / "mcp-media-gateway.elsewhere"


def _snapshot(cache: Path, model: str) -> str | None:
    with suppress(OSError, ValueError):
        cached = cache / _cached_name(model)
        snapshot = cached / "snapshots" / (cached / "refs/main").read_text().strip()
        return None if _missing(snapshot) else str(snapshot)
    return None


def download(model: str) -> str:
    """Returns its folder. Waits for a download that another process has begun."""
    return folder(model) or _download(model, may_wait=True)


def download_in_background(model: str) -> None:
    """Safe to call on every need. The download goes on if this process ends, since sessions may be short."""
    if folder(model) or _why_not_downloadable(model):
        return
    attempt, recently = _attempts.get(model), time.time() - _RETRY_SECONDS
    if attempt and (attempt.process.returncode is None or attempt.started_at > recently):
        return
    with suppress(OSError):
        if _state(model, "failure").stat().st_mtime > recently:
            return
        _state(model, "failure").unlink()
    with suppress(OSError):  # the next need tries again
        devnull = subprocess.DEVNULL
        argv = (sys.executable, "-P", "-m", "mcp_media_gateway.speech_model", model)
        process = subprocess.Popen(
            argv, stdin=devnull, stdout=devnull, stderr=devnull, start_new_session=True
        )
        _attempts[model] = _Attempt(process, time.time())
        threading.Thread(target=process.wait, daemon=True).start()


def failure(model: str) -> str | None:
    """Return why the model cannot be downloaded, or None if it is here or is being downloaded."""
    if folder(model):
        return None
    if cause := _why_not_downloadable(model):
        return cause
    with suppress(OSError):
        return _state(model, "failure").read_text(errors="replace") or None
    if (attempt := _attempts.get(model)) and attempt.process.returncode:
        return "the download was cut short, or the Hugging Face cache cannot be written"
    return None


def _why_not_downloadable(model: str) -> str | None:
    if not _HUB_NAME.fullmatch(model):
        return "speech.model is neither a folder nor OWNER/NAME of a model on the hub"
    return None if is_installed() else "the speech extra is not installed"


def _download(model: str, *, may_wait: bool) -> str:
    if not (cause := _why_not_downloadable(model)):
        from filelock import FileLock, Timeout

        try:
            _state(model, "lock").parent.mkdir(parents=True, exist_ok=True)
            with FileLock(_state(model, "lock"), timeout=_MAX_DOWNLOAD_SECONDS if may_wait else 0):
                _state(model, "failure").unlink(missing_ok=True)
                if cause := None if folder(model) else _fetch(model):
                    _state(model, "failure").write_text(cause)
        except Timeout:
            if not may_wait:
                sys.exit()
            cause = "another process is still downloading it"
        except OSError as error:
            cause = f"the Hugging Face cache cannot be written ({error.strerror})"
    if found := folder(model):
        return found
    raise UsageError(f"the speech model {model} cannot be downloaded: {cause}")


def _fetch(model: str, *, with_token: bool = False) -> str | None:
    """Returns the cause if it fails. The library's own messages quote URLs, which may hold a password."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import errors, get_token, snapshot_download

    try:
        # The weights come last, so that with them the optional files are there too.
        names = [*_NEEDED, *_OPTIONAL]
        snapshot_download(model, allow_patterns=names, ignore_patterns=_WEIGHTS, token=with_token)
        missing = _missing(Path(snapshot_download(model, allow_patterns=_WEIGHTS, token=with_token)))
    except Exception as error:
        first = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        if isinstance(first, errors.HfHubHTTPError):
            status = first.response.status_code
            if status in _MAYBE_PRIVATE and not with_token and get_token():
                return _fetch(model, with_token=True)
            return f"the hub does not give it out (HTTP {status})"
        if isinstance(first, OSError) and first.strerror:
            return first.strerror
        return f"the hub cannot be reached ({type(first or error).__name__})"
    return missing and f"it is not in faster-whisper's format, as it has no {missing}"


def _missing(snapshot: Path) -> str | None:
    return next((name for name in _NEEDED if not any(map(Path.is_file, snapshot.glob(name)))), None)


def _hub_cache() -> Path:
    """Find the cache as huggingface_hub does, which is too slow to import for this."""
    home = os.getenv("HF_HOME", os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
    cache = os.getenv("HF_HUB_CACHE", os.getenv("HUGGINGFACE_HUB_CACHE", os.path.join(home, "hub")))
    return Path(os.path.expandvars(os.path.expanduser(cache)))


def _default_cache() -> Path:
    return Path(os.path.expanduser("~/.cache/huggingface/hub"))


def _cached_name(model: str) -> str:
    return "models--" + model.replace("/", "--")


def _state(model: str, kind: str) -> Path:
    return _hub_cache() / ".locks" / _cached_name(model) / f"mcp-media-gateway.{kind}"


if __name__ == "__main__":
    faulthandler.dump_traceback_later(_MAX_DOWNLOAD_SECONDS, exit=True)
    _download(sys.argv[1], may_wait=False)
