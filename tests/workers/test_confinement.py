"""What a real worker can and cannot do, tried from inside it."""

import base64
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import pyvips

import gateway_codecs
from gateway_codecs import ImageLimits, Picture
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.system import sandbox
from tests.harness import Run, eventually
from tests.samples import SVG, image
from tests.workers.test_pool import SNIFF, pool

OBSTACLE = sandbox.why_unavailable()
pytestmark = [pytest.mark.anyio, pytest.mark.skipif(bool(OBSTACLE), reason=str(OBSTACLE))]

# Runs a program as on a kernel without Landlock, by a filter that refuses its first call.
WITHOUT_LANDLOCK = """
import os, sys
from mcp_media_gateway.system import sandbox, seccomp
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
sandbox._libc("prctl", 38, 1, 0, 0, 0)
sandbox._restrict_calls(b"".join(seccomp.INSTRUCTION.pack(*step) for step in steps))
os.execv(sys.executable, [sys.executable, "-m", "mcp_media_gateway", *sys.argv[1:]])
"""


def through(gateway, deeds):
    """Those that succeed in a worker of this gateway."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("deeds", json.dumps(deeds))
    blob = {
        "uri": "file:///a.zip",
        "mimeType": "application/zip",
        "blob": base64.b64encode(file.getvalue()).decode(),
    }
    shown = json.dumps(gateway.blocks({"type": "resource", "resource": blob}))
    outcomes = json.loads(re.search(r"succeeded: (\[.*?\])", shown)[1])
    return [deed for deed, succeeded in zip(deeds, outcomes, strict=True) if succeeded]


async def attempt(workers, *deeds, **named):
    data = Payload.of(json.dumps(deeds, default=str).encode())
    return await workers.run("jobs.attempt", list[bool], data, 0, **named)


@pytest.mark.parametrize("has_landlock", [True, False])
def test_a_worker_reaches_nothing_of_the_gateways_unless_the_log_says_so(planted, tmp_path, has_landlock):
    (config := tmp_path / "config.toml").write_text('profile = "claude"')
    (tmp_path / "library-1.dist-info").mkdir()  # as `pip install --target` leaves it
    (victim := tmp_path / "victim").write_text("kept")
    env = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{tmp_path}"}
    program = {} if has_landlock else {"program": [sys.executable, "-c", WITHOUT_LANDLOCK]}
    with ExitStack() as stack:
        gateway = stack.enter_context(Run(tmp_path, f"--config={config}", env=env, **program))
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        unix = stack.enter_context(socket.create_server(f"\0{os.urandom(8).hex()}", family=socket.AF_UNIX))
        gateway.blocks(image(SVG))
        stored = next(path for path in (tmp_path / "store").rglob("*") if path.is_file())
        pid = gateway.process.pid
        deeds = [
            *(["read", str(path)] for path in (f"/proc/{pid}/environ", config, stored)),
            ["read", f"/proc/self/root{config}"],
            ["list", str(stored.parent)],
            ["create", str(tmp_path / "new")],
            *([deed, str(victim)] for deed in ("write", "truncate", "chmod", "touch", "remove")),
            ["tcp", tcp.getsockname()[1]],
            ["udp", udp.getsockname()[1]],
            ["unix", unix.getsockname().decode()],
            *([deed, pid] for deed in ("signal", "limit", "start")),
        ]
        needed = [["read", os.__file__], ["import", "pyvips"]]
        assert through(gateway, deeds + needed) == (needed if has_landlock else deeds + needed)
        if has_landlock:
            assert victim.read_text() == "kept"
            assert "not confined" not in gateway.log
        else:
            eventually(lambda: 'warning workers are not confined cause="Landlock is not' in gateway.log)
            assert gateway.log.count("not confined") == 1


@pytest.mark.parametrize(
    ("program", "line"),
    [
        (["-m", "mcp_media_gateway"], "are confined."),
        (["-c", WITHOUT_LANDLOCK], "are not confined: Landlock"),
    ],
    ids=["with", "without"],
)
def test_status_says_whether_workers_are_confined(tmp_path, program, line):
    env = {"HOME": str(tmp_path), "PYTHONPATH": os.getenv("PYTHONPATH", "")}
    command = [sys.executable, *program, "status"]
    assert f"Workers {line}" in subprocess.check_output(command, env=env, cwd=tmp_path, text=True)


async def test_private_paths_amid_packages_stay_closed_and_the_packages_load(planted, tmp_path, monkeypatch):
    for name in ("a-1.dist-info/RECORD", "early/__init__.py", "late.py", "config.toml", "data/store/object"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "alias").symlink_to("config.toml")
    monkeypatch.syspath_prepend(tmp_path)
    config, store = tmp_path / "config.toml", tmp_path / "data/store"
    async with pool(private=[str(config), str(store)]) as (workers, _):
        closed = [("read", config), ("read", tmp_path / "alias"), ("read", store / "object"), ("list", store)]
        assert await attempt(workers, ("import", "early"), *closed) == [True, False, False, False, False]
        (tmp_path / "new").touch()  # Python now wants to list the folder again
        assert await attempt(workers, ("import", "late")) == [True]


async def test_a_model_can_be_read_with_what_it_links_to_and_nothing_beside(planted, tmp_path):
    for name in ("first", "second", "blobs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights").touch()
    (tmp_path / "blobs/other").touch()
    (tmp_path / "first/linked").symlink_to("../blobs/weights")
    names = ("first/weights", "first/linked", "second/weights", "blobs/other")
    deeds = [*(("read", tmp_path / name) for name in names), ("write", tmp_path / names[0])]
    async with pool(workers=1) as (workers, _):
        assert await attempt(workers, *deeds) == [False] * 5
        assert await attempt(workers, *deeds, model=str(tmp_path / "first")) == [
            True,
            True,
            False,
            False,
            False,
        ]
        assert await attempt(workers, *deeds, model=str(tmp_path / "second")) == [
            True,
            True,
            True,
            False,
            False,
        ]
        assert workers.alive == 1


async def test_files_and_databases_in_memory_work(planted):
    async with pool() as (workers, _):
        assert await workers.run("jobs.in_memory", str, Payload.of(b"words"), 0) == "WORDS"


async def test_a_picture_that_libvips_would_unpack_into_a_file_converts(monkeypatch):
    monkeypatch.setenv("VIPS_DISC_THRESHOLD", "1k")  # by default it takes 100 MB
    data = Payload.of(pyvips.Image.black(900, 900, bands=3).pngsave_buffer(interlace=True))
    async with pool() as (workers, _):
        picture = await workers.run(
            "gateway_codecs.images.fit", Picture, data, 0, limits=ImageLimits(max_edge=90)
        )
    assert picture.width == 90


async def test_text_in_an_svg_is_drawn_in_the_same_fonts():
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="200" height="50"><text y="30">Fonts</text></svg>'
    pictures = []
    for is_confined in (True, False):
        async with pool(is_confined=is_confined) as (workers, _):
            fit = "gateway_codecs.images.fit"
            pictures.append(await workers.run(fit, Picture, Payload.of(svg), 0, limits=ImageLimits()))
    assert pictures[0] == pictures[1]


async def test_decoders_without_bytecode_get_it_though_a_worker_cannot_write(tmp_path, monkeypatch):
    source, copy = Path(gateway_codecs.__file__).parent, tmp_path / "gateway_codecs"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for variable in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
        monkeypatch.delenv(variable, raising=False)
    async with pool() as (workers, _):
        await workers.run(*SNIFF, Payload.of(SVG), 0)
    eventually(lambda: any(copy.glob("__pycache__/video.*.pyc")))
