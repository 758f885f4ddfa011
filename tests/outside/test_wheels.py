"""Installing needs no compiler: on each platform, the newest version that is allowed has a wheel."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.outside

PROJECT = Path(__file__).parents[2] / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
PLATFORMS = (
    *("x86_64-manylinux_2_34", "aarch64-manylinux_2_34", "x86_64-apple-darwin", "aarch64-apple-darwin"),
    *("x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc"),
)
PURE_PYTHON = {"pyvips"}


def resolved(*options):
    """The project's packages, with every extra that users install."""
    extras = tomllib.loads(PROJECT.read_text())["project"]["optional-dependencies"].keys() - {"dev"}
    # Sources are allowed, because pip builds a new version rather than take an older one's wheel.
    command = [sys.executable, "-m", "uv", "pip", "compile", PROJECT, "--quiet", "--system-certs", *options]
    command += ["--format=pylock.toml", f"--python={sys.executable}", *(f"--extra={each}" for each in extras)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    )
    assert done.returncode == 0, done.stderr
    return tomllib.loads(done.stdout)["packages"]


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_compiled_dependency_has_a_wheel(platform, python):
    packages = resolved(f"--python-platform={platform}", f"--python-version={python}")
    assert len(packages) > 40
    assert {package["name"] for package in packages if not package.get("wheels")} - PURE_PYTHON == set()


def test_the_images_pins_are_versions_that_the_project_allows():
    assert resolved(
        "--constraints", PROJECT.with_name("deploy") / "requirements.txt", "--python-version=3.11"
    )
