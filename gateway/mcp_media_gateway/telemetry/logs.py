"""One line an event: through `logging`, or once a command has configured it, on stderr as text or JSON.

Values are escaped and cut, as many come from outside.
"""

import json
import logging
import re
import time
import traceback

from mcp_media_gateway.config.settings import Log
from mcp_media_gateway.errors import first_of
from mcp_media_gateway.system.stderr import write_line

_MAX_VALUE_LENGTH = 300
_PLAIN = re.compile(r"[\w./:+@-]+", re.ASCII).fullmatch
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_logger = logging.getLogger("mcp_media_gateway")
_settings: Log | None = None
_dropped = 0


def configure(settings: Log) -> None:
    """Take over the process's logging, and write to stderr from now on. Only a command may do that."""
    global _settings
    _settings = settings
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)


def log(level: str, event: str, **fields: object) -> None:
    global _dropped
    if _settings is None:
        if _logger.isEnabledFor(_LEVELS[level]):
            values = _truncated(fields)
            extra = {"event": event, "fields": values}
            _logger.log(_LEVELS[level], "%s%s", event, _pairs(values), extra=extra, stacklevel=2)
        return
    if _LEVELS[level] < _LEVELS[_settings.level]:
        return
    values = _truncated(fields | {"lines_dropped": _dropped or None})
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    if _settings.format == "json":
        line = json.dumps({"time": now, "level": level, "event": event, **values})
    else:
        line = f"{now} {level} {event}{_pairs(values)}"
    _dropped = 0 if write_line(line) else _dropped + 1


def _truncated(fields: dict[str, object]) -> dict[str, object]:
    return {
        key: value if isinstance(value, int | float) else str(value)[:_MAX_VALUE_LENGTH]
        for key, value in fields.items()
        if value is not None
    }


def _pairs(values: dict[str, object]) -> str:
    return "".join(
        f" {key}={value if _PLAIN(str(value)) else json.dumps(value)}" for key, value in values.items()
    )


def log_bug(error: BaseException, **fields: object) -> None:
    """Log an exception's type and place. Its text is left out, as it may quote a payload."""
    error = first_of(error)
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    place = " < ".join(f"{frame.name}:{frame.lineno}" for frame in reversed(frames))
    log("error", "internal error", error=type(error).__name__, place=place, **fields)


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            log_bug(record.exc_info[1], library=record.name)
        else:
            log("warning", "library", name=record.name, text=record.getMessage())
