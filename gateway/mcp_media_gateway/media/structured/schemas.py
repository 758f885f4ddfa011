"""What a tool's output schema would make a client refuse. A server wrote it, so it runs in a worker."""

import faulthandler
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeGuard

from mcp_media_gateway.media.structured.walk import Path
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.rawjson import Json

Keyword = Callable[[Any, Any, Any, Any], Any]

UNCHECKED = "\0unchecked"
"""Stands for a value that has not changed, and passes every check."""

_SECONDS = 2
_MAX_CHECKED_LENGTH = 100_000
_ABOUT_STRINGS = re.compile(rb'"(?:enum|const|pattern|m(?:in|ax)Length|format|uniqueItems)"')
_FORMATS_THAT_MAY_BE_EMPTY = ("byte", "base64", "binary")


def constrains_strings(schema: Json) -> bool:
    """Whether it can tell one string from another. If not, no worker is needed."""
    return schema is not None and _ABOUT_STRINGS.search(b"".join(rawjson.dump(schema))) is not None


def refusals(question: bytes, changed: list[Path]) -> set[Path]:
    """Where the changes make the content invalid. `question` is a JSON array of schema and content."""
    import jsonschema
    import referencing

    schema, content = json.loads(question.decode(errors="surrogateescape"))
    places = [_holder_and_key([content], (0, *path)) for path in changed]
    written = {text for holder, key in places if not _is_base64(text := holder[key])}

    def is_written(instance: object) -> TypeGuard[str]:
        """Patterns and formats are held only against what the gateway wrote, and strictly: clients differ."""
        return isinstance(instance, str) and instance in written

    def format_(_: object, name: str, instance: object, _schema: object) -> Iterator[Exception]:
        if is_written(instance) and (instance or name not in _FORMATS_THAT_MAY_BE_EMPTY):
            yield jsonschema.ValidationError(name)

    def pattern(_: object, wanted: str, instance: object, _schema: object) -> Iterator[Exception]:
        if is_written(instance):
            with suppress(re.error):  # JavaScript's syntax is not all Python's
                if re.search(wanted, instance):
                    return
            yield jsonschema.ValidationError(wanted)

    def unique(_: object, wanted: bool, instance: object, _schema: object) -> Iterator[Exception]:
        if wanted and isinstance(instance, list):  # jsonschema compares every pair
            items = (json.dumps(item, sort_keys=True) for item in instance)
            known = [item for item in items if "\\u0000unchecked" not in item]
            if len(set(known)) < len(known):
                yield jsonschema.ValidationError("uniqueItems")

    faulthandler.dump_traceback_later(_SECONDS, exit=True)  # nothing else can stop a pattern that backtracks
    try:
        dialect = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        keywords = {**dialect.VALIDATORS, "format": format_, "pattern": pattern, "uniqueItems": unique}
        skipping = {name: _skipping_unchecked(keyword) for name, keyword in keywords.items()}
        # An empty registry: a `$ref` to a URL is never fetched.
        validator = jsonschema.validators.extend(dialect, skipping)(schema, registry=referencing.Registry())  # type: ignore[no-untyped-call]
        after = {tuple(error.absolute_path) for error in validator.iter_errors(content)}
        for holder, key in places:
            holder[key] = UNCHECKED
        before = validator.iter_errors(content) if after and () not in changed else ()
        return after - {tuple(error.absolute_path) for error in before}
    except Exception:  # a schema that cannot be used refuses nothing
        return set()
    finally:
        faulthandler.cancel_dump_traceback_later()


def _holder_and_key(holder: Any, path: Path) -> tuple[Any, str | int]:
    for key in path[:-1]:
        holder = holder[key]
    return holder, path[-1]


def _is_base64(text: str) -> bool:
    """Whether the text is base64. A block's updated copy is, so its pattern and format need no check."""
    is_padded = len(text) >= 16 and len(text) % 4 == 0
    return is_padded and bool(re.fullmatch(r"[A-Za-z0-9+/]+=*", text[:_MAX_CHECKED_LENGTH]))


def _skipping_unchecked(keyword: Keyword) -> Keyword:
    return lambda validator, value, instance, schema: (
        () if instance == UNCHECKED else keyword(validator, value, instance, schema)
    )
