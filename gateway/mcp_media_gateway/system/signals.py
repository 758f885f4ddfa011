"""Handlers for the signals to stop and to reload."""

import asyncio
import signal
from collections.abc import Callable


def on_stop_signal(stop: Callable[[], object], *, on_hang_up: bool = True) -> None:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGBREAK", *(["SIGHUP"] if on_hang_up else [])):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            try:
                loop.add_signal_handler(number, stop)
            except NotImplementedError:  # Windows
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))


def on_reload_signal(reload: Callable[[], object]) -> None:
    """Call `reload` on SIGHUP, even under `nohup`. Windows has no such signal."""
    if number := getattr(signal, "SIGHUP", None):
        asyncio.get_running_loop().add_signal_handler(number, reload)
