"""The profiles, the schema and the manual agree with the settings."""

import json
import re
import tomllib
from argparse import Namespace
from pathlib import Path

import jsonschema
import pytest
from msgspec import inspect

from mcp_media_gateway.cli.schema import schema
from mcp_media_gateway.config import load, profiles, serving
from mcp_media_gateway.config.layout import file_layout, override_layout, settings_in
from mcp_media_gateway.config.model import policy_of
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.config.tables import dotted, leaves, merge
from mcp_media_gateway.config.validation import Validator

ROOT = Path(__file__).parents[2]
CONFIGURATION = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")


def literal(value: object) -> str:
    return f"{value:_}" if type(value) is int and value >= 10_000 else json.dumps(value)


def reference_rows() -> list[str]:
    rows = []
    for key, field in settings_in(override_layout()):
        if key not in (("servers",), ("tools",)):
            assert isinstance(field.type, inspect.Metadata), f"{key} has no description"
            about = field.type.extra_json_schema["description"].replace("*", "\\*")
            default = field.default_factory() if callable(field.default_factory) else field.default
            rows.append(
                f"| `{dotted(key)}` | {'' if default is None else f'`{literal(default)}`'} | {about} |"
            )
    return rows


def profile_rows(name: str) -> list[str]:
    rows = []
    for rule in profiles.by_name()[name].rules:
        settings = "<br>".join(f"`{dotted(key)} = {literal(value)}`" for key, value in leaves(rule.set))
        rows.append(f"| {settings} | {rule.why}{''.join(f' [Source]({url})' for url in rule.sources)} |")
    return rows


def test_the_reference_has_every_setting_and_no_other():
    written = re.findall(r"^\| `.*", CONFIGURATION.partition("## Reference")[2], re.MULTILINE)
    assert sorted(written) == sorted(reference_rows())


@pytest.mark.parametrize("name", profiles.by_name())
def test_a_profile_is_valid_and_documented(name):
    settings = profiles.settings(name)
    assert Validator(file_layout(), dotted).validate(settings) == settings
    page = (ROOT / "docs/profiles.md").read_text(encoding="utf-8")
    section = page.partition(f"## `{name}`\n")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `.*", section, re.MULTILINE) == profile_rows(name)


def test_the_default_profile_only_explains_the_defaults():
    assert policy_of([merge(*(rule.set for rule in profiles.rules("default")))]) == Policy()


def test_only_the_repair_profile_needs_no_store():
    assert [name for name in profiles.by_name() if not policy_of([{"profile": name}]).may_store] == ["repair"]


def test_every_toml_sample_loads_and_fits_the_schema(tmp_path, monkeypatch):
    recipes = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    samples = re.findall(r"```toml\n(.*?)```", CONFIGURATION + recipes, re.DOTALL)
    assert samples
    monkeypatch.setenv("SEARCH_TOKEN", "x")
    for text in [*samples, (ROOT / "config.toml").read_text()]:
        (tmp_path / "c.toml").write_text(text)
        assert load(Namespace(config=str(tmp_path / "c.toml"))).servers
        jsonschema.validate(tomllib.loads(text), schema())


def test_the_deployment_example_can_be_served(monkeypatch):
    for name in ("TEAM_TOKEN", "AGENT_TOKEN", "SEARCH_TOKEN"):
        monkeypatch.setenv(name, name.lower())
    config = load(Namespace(config=str(ROOT / "deploy/several/config.toml")))
    serving.check(config, is_local=False)
    assert (len(config.merged), config.servers["files"].policy_for("write_file").hidden) == (3, True)


@pytest.mark.parametrize(
    "text", ["images.max_egde = 1", "images.max_edge = -1", 'profile = "x"', "servers.a.tools.t.mode = 1"]
)
def test_the_schema_refuses_mistakes(text):
    assert not jsonschema.Draft202012Validator(schema()).is_valid(tomllib.loads(text))
