"""Validation against the specification's JSON Schemas or, where those are not at hand, the SDK's models.

The SDK has one set of models for all revisions with a handshake, so `_SINCE` adds what the older ones lack.
"""

import functools
import json
from importlib import import_module

import jsonschema
from pydantic import TypeAdapter, ValidationError

from tests.harness import SHARED, STATELESS

SCHEMAS = SHARED / "schemas"

_SEVERAL_BLOCKS = "several blocks in a message"
_SINCE = {
    "audio": "2025-03-26",
    "resource_link": "2025-06-18",
    "tool_use": "2025-11-25",
    "tool_result": "2025-11-25",
    _SEVERAL_BLOCKS: "2025-11-25",
}


@functools.cache
def _validator(revision, name):
    schema = json.loads((SCHEMAS / f"{revision}.json").read_bytes())
    section = "$defs" if "$defs" in schema else "definitions"
    return jsonschema.validators.validator_for(schema)({**schema, "$ref": f"#/{section}/{name}"})


def faults_by_schema(value, revision, name):
    errors = _validator(revision, name).iter_errors(value)
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


def faults_by_models(value, revision, name):
    models = import_module("mcp_types._v2026_07_28" if revision == STATELESS else "mcp_types._v2025_11_25")
    try:
        TypeAdapter(getattr(models, name)).validate_json(json.dumps(value), by_name=False)
    except ValidationError as error:
        return [str(error)[:1000]]
    return [f"{revision} has no {each}" for each in _features(value) if _SINCE.get(each, "") > revision]


def _features(value):
    body = value.get("params", value)
    for holder in (body, *body.get("messages", ())):
        content = holder.get("content", [])
        if isinstance(content, list) and "role" in holder:
            yield _SEVERAL_BLOCKS
        yield from (block["type"] for block in (content if isinstance(content, list) else [content]))


def assert_valid(value, revision, name):
    faults = (faults_by_schema if SCHEMAS.is_dir() else faults_by_models)(value, revision, name)
    assert not faults, faults
