"""benchmarks/results.md: a section for each group, which says when and with what it was measured."""

import datetime
import os
import platform
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

import msgspec
import psutil

from benchmarks import install
from benchmarks.bench import Bench
from benchmarks.groups import GROUPS
from benchmarks.processes import ROOT
from benchmarks.tables import Table

_PAGE = ROOT / "benchmarks" / "results.md"
_OPENING = "# Benchmark results\n\n`make bench` writes this page. [README.md](README.md) has the method."


def write(bench: Bench, measured: Mapping[str, Sequence[Table]]) -> None:
    """The page keeps the sections of the groups that did not run."""
    earlier = re.split(r"^## ", _PAGE.read_text(), flags=re.MULTILINE)[1:] if _PAGE.exists() else []
    sections = dict(each.strip().split("\n\n", 1) for each in earlier)
    for name, tables in measured.items():
        sections[name] = "\n\n".join([_conditions(bench), *map(str, tables)])
    if bench.has_peers:
        sections["Versions"] = f"{', '.join(_versions())}."
    parts = (f"## {name}\n\n{sections[name]}" for name in (*GROUPS, "Versions") if name in sections)
    _PAGE.write_text("\n\n".join([_OPENING, *parts]) + "\n")


def _conditions(bench: Bench) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    remarks = [f"Measured on {datetime.date.today()} with seed {bench.seed}"]
    if bench.is_quick:
        remarks.append("in a quick run")
    if bench.gateway == install.EDITABLE_GATEWAY:
        remarks.append("from an editable install")
    return (
        f"{', '.join(remarks)}: {_installed(install.GATEWAY_PROGRAM, bench.gateway.parent)}, "
        f"{len(os.sched_getaffinity(0))} cores of {models[0]}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux, Python {platform.python_version()}."
    )


def _versions() -> Iterator[str]:
    yield f"Release 0.2.0 is commit {install.RELEASE_COMMIT}"
    for name in ("fastmcp", "mcp-proxy", "jmunch-mcp", "markitdown"):
        yield _installed(name, install.peer(name))
    yield f"Pillow {metadata.version('pillow')}"
    for name in install.NODE_PEERS:
        package = install.node_peer(name) / name / "package.json"
        yield f"{name} {msgspec.json.decode(package.read_bytes())['version']}"
    for program in ("node", "nginx"):
        said = subprocess.check_output([program, "-v"], stderr=subprocess.STDOUT, text=True)
        version = re.findall(r"\d+(?:\.\d+)+", said)[0]
        yield f"{program} {version}"


def _installed(name: str, programs: Path) -> str:
    folders = [str(folder) for folder in programs.parent.glob("lib/*/site-packages")]
    return f"{name} {next(iter(metadata.distributions(name=name, path=folders))).version}"
