"""What may import what, as docs/architecture.md says."""

import ast
import functools
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GATEWAY = "mcp_media_gateway"
MODULES = {
    ".".join(file.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): file
    for top in ("gateway", "codecs")
    for file in (ROOT / top).rglob("*.py")
}


def own(*names):
    return tuple(f"{GATEWAY}.{name}" for name in names)


DECODERS = ("av", "pyvips", "gateway_codecs.images", "gateway_codecs.audio", "gateway_codecs.video")
RELAYING = own("transports", "layers", "peers")
MESSAGES = (*RELAYING, *own("media", "call", "protocol.message"))
FORBIDDEN = {
    "gateway_codecs": (GATEWAY, "mcp", "anyio", "asyncio", "httpx2", "aiohttp", "socket"),
    f"{GATEWAY}.protocol": (*RELAYING, *own("media", "config", "store"), "gateway_codecs"),
    f"{GATEWAY}.system": (*own("protocol", "config"), *MESSAGES),
    f"{GATEWAY}.config": MESSAGES,
    f"{GATEWAY}.network": MESSAGES,
    f"{GATEWAY}.store": MESSAGES,
    f"{GATEWAY}.workers": (*MESSAGES, *DECODERS),
    f"{GATEWAY}.media": (*RELAYING, "mcp", *DECODERS),
    f"{GATEWAY}.layers": (*own("transports"), "mcp", *DECODERS),
    f"{GATEWAY}.transports": (*own("layers", "media"), *DECODERS),
    f"{GATEWAY}.transports.server": (*own("transports.client", "store"), "gateway_codecs"),
    f"{GATEWAY}.transports.client": ("mcp",),
    f"{GATEWAY}.reports": own("cli", "demo", "transports.client"),
}
# It names the decoders only for the type checker, so that calls into a worker are typed.
EXEMPT = own("media.codecs")


@functools.cache
def imported_by(module):
    """Wherever the import stands: at the top, in a function or under TYPE_CHECKING."""
    names = []
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = module if MODULES[module].stem == "__init__" else module.rpartition(".")[0]
            source = resolve_name("." * node.level + (node.module or ""), package)
            names += (f"{source}.{alias.name}" for alias in node.names)
    return names


def is_within(name, packages):
    return f"{name}.".startswith(tuple(f"{package}." for package in packages))


@pytest.mark.parametrize("package", FORBIDDEN)
def test_import_rules(package):
    modules = [module for module in MODULES if is_within(module, [package]) and module not in EXEMPT]
    imports = [(module, name) for module in modules for name in imported_by(module)]
    assert imports
    assert [(module, name) for module, name in imports if is_within(name, FORBIDDEN[package])] == []


@pytest.mark.parametrize("depth", [2, 99], ids=["packages", "modules"])
def test_there_is_no_cycle(depth):
    """Among modules, nor among the folders that hold them."""
    graph = defaultdict(set)
    for module in MODULES.keys() - {GATEWAY}:  # which hands out `Gateway` on first use
        for name in imported_by(module):
            if (target := name if name in MODULES else name.rpartition(".")[0]) in MODULES:
                one, other = (".".join(each.split(".")[:depth]) for each in (module, target))
                graph[one] |= {other} - {one}
    assert len(graph) > 10
    TopologicalSorter(graph).prepare()


def test_run_starts_without_the_heavy_libraries():
    needed = ", ".join(own("cli.run", "layers", "transports.client.stdio"))
    code = f"import sys, {needed}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert f"{GATEWAY}.media" in loaded
    heavy = {"mcp", "httpx2", "aiohttp", "av", "pyvips", "rich", "jsonschema", "psutil", "prometheus_client"}
    assert not heavy & set(loaded)
