"""A job's outcome as MessagePack. A file may have subverted its worker, so only data comes back."""

from typing import Any

import msgspec

from gateway_codecs import CodecError, types

_ERRORS = {
    name: kind
    for name, kind in vars(types).items()
    if isinstance(kind, type) and issubclass(kind, CodecError)
}
_TEXT_WITH_SURROGATES = 1
_MAX_MESSAGE_LENGTH = 1000


class Malformed(Exception):
    """The bytes are not an outcome of the declared type."""


def encode(outcome: object) -> bytes:
    """Encode a function's result, or the CodecError that it raised."""
    error = None
    if isinstance(outcome, CodecError):
        error = next(kind.__name__ for kind in type(outcome).__mro__ if kind in _ERRORS.values())
        outcome = str(outcome)
    try:
        return msgspec.msgpack.encode((error, outcome))
    except UnicodeEncodeError:
        return msgspec.msgpack.encode((error, _escaped(outcome)))


def decode(answer: bytes, declared: Any) -> Any:
    """A value of the declared type, or a CodecError. Raises Malformed."""
    try:
        error, value = msgspec.msgpack.decode(answer, type=tuple[str | None, Any], ext_hook=_unescaped)
        if error is not None:
            return _ERRORS[error](msgspec.convert(value, str)[:_MAX_MESSAGE_LENGTH])
        return msgspec.convert(value, declared, builtin_types=(bytes,))
    except (msgspec.DecodeError, KeyError, ValueError, TypeError, OverflowError, RecursionError):
        raise Malformed from None


def _escaped(value: object) -> object:
    """Wrap strings so that they keep lone surrogates, which stand for stray bytes in names and keys."""
    if isinstance(value, str):
        return msgspec.msgpack.Ext(_TEXT_WITH_SURROGATES, value.encode(errors="surrogatepass"))
    if isinstance(value, tuple | list | set | frozenset):
        return [_escaped(item) for item in value]
    return value


def _unescaped(_code: int, text: memoryview) -> str:
    return str(text, errors="surrogatepass")
