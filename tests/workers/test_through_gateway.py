"""The workers, as the clients of real gateway processes see them."""

import os
import sys

import pytest
from PIL import Image

from tests.harness import Run, eventually, is_alive, reply, sending
from tests.samples import (
    PNG,
    SVG,
    WAV,
    audio,
    encoded,
    flat,
    image,
    opened,
    text,
)
from tests.windows import IS_WINE


def workers(gateway):
    return [child for child in gateway.children if "mcp_media_gateway.workers.worker" in child.cmdline()]


def test_what_fits_starts_no_worker(tmp_path):
    with Run(tmp_path) as gateway:
        assert gateway.blocks(image(PNG), audio(WAV)) == [image(PNG), audio(WAV)]
        assert not workers(gateway)


def test_the_libraries_on_a_servers_pythonpath_are_the_servers_alone(tmp_path):
    (theirs := tmp_path / "site-packages").mkdir()
    for library in ("anyio", "pybase64", "pyvips"):
        (theirs / f"{library}.py").write_text("raise ImportError('built for another Python')")
    path = os.pathsep.join(filter(None, [str(theirs), os.environ.get("PYTHONPATH")]))
    with Run(tmp_path, env=os.environ | {"PYTHONPATH": path}) as gateway:
        assert opened(gateway.blocks(image(flat("BMP")))[0]).format == "PNG"
        assert gateway.report()["env"]["PYTHONPATH"] == path


def stuck(gateway):
    """Starts a conversion in a worker that makes no progress. Returns both."""
    gateway.blocks(image(SVG))
    [worker] = workers(gateway)
    worker.suspend()
    script = [sending(gateway.folder, reply({"content": [image(flat("BMP")), text("after")]}))]
    id = gateway.start("tools/call", script=script)
    eventually(lambda: "type=image/bmp" in gateway.log)
    assert gateway.ask("ping", script=[["sleep", 0.3], sending(gateway.folder, reply({}))])["result"] == {}
    return id, worker


@pytest.mark.parametrize(("is_killed", "cause"), [(True, "crashed"), (False, "limits.transcode_seconds")])
def test_a_killed_or_hung_worker_costs_one_block(tmp_path, is_killed, cause):
    if IS_WINE and not is_killed:
        pytest.skip("Wine 8 does not tell the processor time of another process")
    with Run(tmp_path, "limits.transcode_seconds=5") as gateway:
        _, worker = stuck(gateway)
        if is_killed:
            worker.kill()
        link, note, after = gateway.receive()["result"]["content"]
        assert (gateway.read_back(link["uri"]), after) == (flat("BMP"), text("after"))
        assert cause in note["text"]
        eventually(lambda: not is_alive(worker.pid))  # the job's time began just after the result's
        assert gateway.blocks(image(flat("BMP", 9, 9)))[0]["type"] == "image"
        # A failure is remembered, but not a kill from outside, which Windows cannot tell from a crash.
        is_tried_again = is_killed and sys.platform != "win32"
        again = gateway.blocks(image(flat("BMP")))[1]["text"]
        assert ("was converted" if is_tried_again else cause) in again


def test_a_cancelled_request_stops_its_worker_and_gets_no_answer(tmp_path):
    with Run(tmp_path) as gateway:
        id, worker = stuck(gateway)
        gateway.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
        eventually(lambda: not is_alive(worker.pid), 10)
        assert gateway.ask("ping")["result"] == {}


def test_a_repeat_is_answered_from_the_cache(tmp_path):
    with Run(tmp_path, "limits.transcode_seconds=5") as gateway:
        first, _ = gateway.blocks(image(SVG))
        workers(gateway)[0].suspend()
        assert gateway.blocks(image(SVG))[0] == first


def test_blocks_convert_in_parallel_on_a_bounded_number_of_workers(tmp_path):
    with Run(tmp_path, "capacity.workers=2") as gateway:
        content = gateway.blocks(*(image(flat("BMP", 10 + extra, 10)) for extra in range(12)))
        assert [opened(block).width for block in content[::2]] == list(range(10, 22))
        assert len(workers(gateway)) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_job_over_the_memory_cap_costs_one_block(tmp_path):
    large = encoded(Image.new("RGB", (9000, 9000)), "JPEG", progressive=True, subsampling=0)
    with Run(tmp_path, "capacity.worker_bytes=300000000") as gateway:
        assert [each["type"] for each in gateway.blocks(image(large))] == ["resource_link", "text"]
        assert gateway.blocks(image(SVG))[0]["type"] == "image"


def test_a_burst_waits_its_turn(tmp_path):
    with Run(tmp_path) as gateway:
        gateway.blocks(image(SVG))
        for call in range(12):
            content = [image(flat("BMP", 40 + call, 40 + number)) for number in range(8)]
            gateway.start("tools/call", script=[sending(tmp_path, reply({"content": content}))])
        kinds = [block["type"] for _ in range(12) for block in gateway.receive()["result"]["content"]]
    assert kinds.count("image") == 96
