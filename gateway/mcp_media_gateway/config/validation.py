"""Checks one table against the layout, so that an error can name where it was written.

No message quotes a value that could be a secret.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from msgspec import inspect

from mcp_media_gateway.config import string_kinds, variables
from mcp_media_gateway.config.layout import bare, settings_in
from mcp_media_gateway.config.settings import WRITABLE_IMAGES
from mcp_media_gateway.config.suggestions import closest
from mcp_media_gateway.config.tables import Key, Table, dotted
from mcp_media_gateway.errors import UsageError

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_SECRETS = (("auth", "tokens"), ("auth", "callers"))


class UntypedText(str):
    """A value from a flag or a variable, which have no types: it is read as whatever its setting needs."""


class Validator:
    def __init__(
        self,
        layout: inspect.StructType,
        place: Callable[[Key], str],
        *,
        format_key: Callable[[Key], str] = dotted,
        folder: str = "",
        expand: bool = False,
    ) -> None:
        self._layout = layout
        self._place = place
        self._format_key = format_key
        self._forms = string_kinds.by_name(folder)
        self._expand = expand

    def validate(self, table: Table) -> Table:
        return self._section(table, self._layout, ())

    def _fail(self, key: Key, problem: str) -> NoReturn:
        raise UsageError(f"{self._place(key)}: {problem}")

    def _value(self, value: object, declared: inspect.Type, key: Key) -> Any:
        kind = bare(declared)
        try:
            if self._expand and type(value) is str and "${" in value:
                value = UntypedText(variables.expand(value))
            if isinstance(value, UntypedText):
                value = _parse_untyped(value, kind)
                if key in _SECRETS and not value:  # A secret that failed to arrive.
                    raise ValueError("is empty, which would let anyone in; to use no tokens, leave it out")
            match kind, value:
                case inspect.StructType() as section, dict() as table:
                    return self._section(table, section, key)
                case inspect.DictType(key_type, value_type), dict() as table:
                    return {
                        self._scalar(name, key_type): self._value(item, value_type, (*key, name))
                        for name, item in table.items()
                    }
                case inspect.VarTupleType(item_type), list() as items:
                    items = [self._value(item, item_type, key) for item in items]
                    if key[-2:] == ("images", "formats") and set(items).isdisjoint(WRITABLE_IMAGES):
                        raise ValueError(f"must include one of {', '.join(WRITABLE_IMAGES)}")
                    return items
            return self._scalar(value, declared)
        except ValueError as error:
            self._fail(key, str(error))

    def _section(self, table: Table, section: inspect.StructType, key: Key) -> Table:
        kinds = {field.name: field.type for field in section.fields}
        for name in table:
            if name not in kinds:
                self._fail((*key, name), f"unknown setting; {self._hint(name, section, key)}")
        return {name: self._value(value, kinds[name], (*key, name)) for name, value in table.items()}

    def _hint(self, name: str, section: inspect.StructType, key: Key) -> str:
        siblings = [field.name for field in section.fields]
        below = [(*key, *found) for found, _ in settings_in(section)]
        anywhere = [found for found, _ in settings_in(self._layout)]
        candidates = {found[-1]: found for found in reversed(below + anywhere)}
        candidates |= {"_".join(found[len(key) :]): found for found in below}
        candidates |= {sibling: (*key, sibling) for sibling in siblings}
        if not key and "command" not in siblings:
            candidates |= {found: ("servers", "NAME", found) for found in ("command", "args", "url", "tools")}
        if match := closest(name, siblings, cutoff=0.8) or closest(name, candidates):
            meant = candidates[match]
            where = " at the top level" if key and len(meant) == 1 else ""
            return f"did you mean {self._format_key(meant)}{where}?"
        return f"choose from {', '.join(siblings)}"

    def _scalar(self, value: object, declared: inspect.Type) -> object:
        kind = bare(declared)
        match kind:
            case inspect.StrType() if isinstance(value, str) or type(value) is int:
                if "\0" in (text := str(value)):
                    raise ValueError("a string cannot hold a NUL")
                return self._forms[form](text) if (form := _form(declared)) else text
            case inspect.IntType() | inspect.FloatType() if _in_range(value, kind):
                return int(value) if isinstance(kind, inspect.IntType) else value  # type: ignore[call-overload]
        keyword = value.strip().lower() if isinstance(value, str) else value
        if any(type(keyword) is type(choice) and keyword == choice for choice in _choices(kind)):
            return keyword
        problem = f"expected {expectation(kind)}"
        if type(value) is str and (meant := closest(value, map(_literal, _choices(kind)))):
            problem += f"; did you mean {meant}?"
        elif type(value) is str and isinstance(kind, inspect.IntType | inspect.FloatType):
            problem += ", in digits with no quotes or unit"
        raise ValueError(problem)


def _form(kind: inspect.Type) -> str | None:
    if isinstance(kind, inspect.Metadata):
        return (kind.extra or {}).get("form") or _form(kind.type)
    return _form(kind.types[0]) if isinstance(kind, inspect.UnionType) else None


def _in_range(value: object, kind: inspect.IntType | inspect.FloatType) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    if not (kind.ge or 0) <= value <= (kind.le or 2**63 - 1):
        return False
    return isinstance(kind, inspect.FloatType) or value == int(value)


def _choices(kind: inspect.Type) -> tuple[object, ...]:
    match kind:
        case inspect.BoolType():
            return True, False
        case inspect.LiteralType(values):
            return values
        case inspect.UnionType(types):
            return tuple(choice for member in types for choice in _choices(member))
    return ()


def _literal(choice: object) -> str:
    return f'"{choice}"' if isinstance(choice, str) else str(choice).lower()


def expectation(kind: inspect.Type) -> str:
    match kind:
        case inspect.StrType():
            return "a string"
        case inspect.IntType(ge=least, le=most):
            return f"a whole number from {least} {f'to {most}' if most else 'up'}"
        case inspect.FloatType(ge=least):
            return f"a number from {least} up"
        case inspect.VarTupleType():
            return "a list of strings"
        case inspect.StructType() | inspect.DictType():
            return "a table"
    *others, last = map(_literal, _choices(kind))
    return f"{', '.join(others)} or {last}"


def _parse_untyped(text: str, kind: inspect.Type) -> object:
    """Convert untyped text to a value of this kind. Return the text itself if that fails."""
    if isinstance(kind, inspect.StrType):
        return str(text)
    text = text.strip()
    if isinstance(kind, inspect.IntType | inspect.FloatType):
        for number in (int, lambda text: int(text, 0), float):
            with suppress(ValueError):
                return number(text)
    if text.startswith(("[", "{")):
        return toml_value(text)
    if isinstance(kind, inspect.VarTupleType):
        return [item.strip() for item in text.split(",") if item.strip()]
    return _BOOLEANS.get(text.lower(), text) if True in _choices(kind) else text


def toml_value(text: str) -> object:
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise ValueError('not valid TOML; a list is ["a", "b"] or a,b and a table is {a = "b"}') from None
