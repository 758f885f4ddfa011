"""Each contestant in an environment of its own, all installed the same way."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.processes import ROOT

GATEWAY_PROGRAM = "mcp-media-gateway"
EDITABLE_GATEWAY = Path(sys.executable).with_name(GATEWAY_PROGRAM)
RELEASE_COMMIT = "e4df87f"
HELPERS = "helpers"

_TOOLS = ROOT / ".tools" / "bench"
# uvicorn takes httptools where it finds it, and the gateway has it.
PEERS = {
    "release": [f"git+{ROOT.as_uri()}@{RELEASE_COMMIT}"],
    "fastmcp": ["fastmcp==4.2.*", "httptools"],
    "mcp-proxy": ["mcp-proxy==0.13.*", "httptools"],
    "jmunch-mcp": ["jmunch-mcp==0.2.*"],
    "markitdown": ["markitdown[pdf,docx,xlsx,pptx]==0.1.*"],
    # Not a contestant: these write the documents and count the tokens.
    HELPERS: ["reportlab", "python-docx", "python-pptx", "xlsxwriter", "bpe-openai==0.1.*"],
}
NODE_PEERS = {"supergateway": "4.0", "mcp-remote": "0.15", "sharp": "0.35"}


@cache
def peer(name: str) -> Path:
    """The folder of its programs."""
    environment, wanted = _TOOLS / name, " ".join(PEERS[name]).replace(ROOT.as_uri(), "")
    receipt = environment / "installed"
    if not receipt.exists() or receipt.read_text() != wanted:
        _pip_install(environment, *PEERS[name])
        receipt.write_text(wanted)
    return environment / "bin"


@cache
def gateway() -> Path:
    """The working tree as it is now: pip always installs a folder afresh."""
    _pip_install(_TOOLS / "gateway", f"{ROOT}[speech]")
    return _TOOLS / "gateway" / "bin" / GATEWAY_PROGRAM


@cache
def node_peer(name: str) -> Path:
    """The node_modules that holds it."""
    folder = _TOOLS / name
    if not (folder / "node_modules" / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text("{}")
        quiet = ["--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier"]
        _run(name, ["npm", "install", *quiet, f"{name}@{NODE_PEERS[name]}"], folder)
    return folder / "node_modules"


def peers() -> None:
    for name in PEERS:
        peer(name)
    for name in NODE_PEERS:
        node_peer(name)


def _pip_install(environment: Path, *requirements: str) -> None:
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [str(python), "-m", "pip", "install", "--compile", "--disable-pip-version-check"]
    _run(environment.name, [*pip, *requirements], environment)


def _run(name: str, argv: list[str], folder: Path) -> None:
    print(f"Installing {name}", file=sys.stderr)
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
