"""Compiling the decoders once, by importing them in a process that opens no media.

uv installs no bytecode, and a confined worker cannot save any, so each would compile them all again.
"""

import importlib
import os
import sys
from contextlib import suppress
from importlib.util import find_spec

import gateway_codecs

# One module from each part that can be installed or upgraded by itself.
_SAMPLES = ("gateway_codecs.audio", "pyvips", "av", "faster_whisper")


def compile_in_background() -> None:
    """Start compiling, unless the bytecode is there or could not be saved."""
    if not sys.dont_write_bytecode and any(map(_needs_compiling, _SAMPLES)):
        import subprocess

        devnull = subprocess.DEVNULL
        with suppress(OSError):  # the next worker tries again
            subprocess.Popen((sys.executable, "-P", "-m", __name__), stdin=devnull, stdout=devnull)


def _needs_compiling(module: str) -> bool:
    spec = find_spec(module)
    if not (spec and spec.origin and spec.cached):
        return False
    return not os.path.exists(spec.cached) and os.access(os.path.dirname(spec.origin), os.W_OK)


def _import_decoders() -> None:
    import pkgutil

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported
    for module in pkgutil.walk_packages(gateway_codecs.__path__, "gateway_codecs."):
        with suppress(ImportError):  # an extra that is not installed
            importlib.import_module(module.name)


if __name__ == "__main__":
    _import_decoders()
