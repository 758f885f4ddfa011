"""Named sets of settings. They are data, in profiles.toml."""

from functools import cache
from pathlib import Path

import msgspec

from mcp_media_gateway.config.tables import Table, merge


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    set: Table
    why: str
    sources: tuple[str, ...] = ()


class Profile(msgspec.Struct, forbid_unknown_fields=True):
    summary: str
    extends: str | None = None
    rules: tuple[Rule, ...] = ()


@cache
def by_name() -> dict[str, Profile]:
    return msgspec.toml.decode(
        Path(__file__).with_name("profiles.toml").read_bytes(), type=dict[str, Profile]
    )


def rules(name: str) -> tuple[Rule, ...]:
    profile = by_name()[name]
    return (rules(profile.extends) if profile.extends else ()) + profile.rules


def settings(name: str) -> Table:
    # The default's rules only explain the defaults, so the usual start-up reads no file.
    return {} if name == "default" else merge(*(rule.set for rule in rules(name)))
