"""Why a request was slow, in the metrics, the span and the log."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from mcp_media_gateway.telemetry.timing import Timing, phase
from tests import samples
from tests.harness import Run, Serve, eventually, hastened, patched, reply, sending
from tests.servers.threaded import Recorder
from tests.transports.client.test_operations import CALL, call, measured

PAUSE = 0.5
PHASES = ("server", "queue", "converting", "storing")
# Every request is logged, and both the store and a worker's answer take a while.
SLOWED = f"""
import anyio
from mcp_media_gateway import outcomes
from mcp_media_gateway.store.folder import Folder
from mcp_media_gateway.workers.process import Worker

def slowed(function):
    async def run(*arguments):
        await anyio.sleep({PAUSE})
        return await function(*arguments)
    return run

outcomes._SLOW_SECONDS, Folder.share, Worker.ask = 0, slowed(Folder.share), slowed(Worker.ask)
"""


def slow_calls(gateway):
    lines = map(json.loads, gateway.log.splitlines())
    return [each for each in lines if each["event"] == "slow request" and each["method"] == "tools/call"]


def spans(collector):
    for export in collector.received:
        for resource in ExportTraceServiceRequest.FromString(export.body).resource_spans:
            yield from resource.scope_spans[0].spans


def test_each_phase_is_in_the_log_the_metrics_and_the_span(tmp_path):
    def convert(width):
        bitmap = samples.image(samples.flat("BMP", width, 30), "image/bmp")
        return call(
            gateway, *CALL, script=[["sleep", PAUSE], sending(tmp_path, reply({"content": [bitmap]}))]
        )

    settings = ("log.format=json", "log.traces=true", "capacity.workers=1")
    with Recorder() as collector:
        env = os.environ | {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.origin}/v1/traces"}
        env["OTEL_BSP_SCHEDULE_DELAY"] = "50"
        with Serve(tmp_path, *settings, env=env, program=patched(SLOWED)) as gateway:
            with ThreadPoolExecutor() as pool:
                assert all(each.is_success for each in pool.map(convert, range(30, 34)))
            counted = {name: measured(gateway, "phase_seconds_sum", phase=name) for name in PHASES}
            eventually(lambda: sum(span.name == "tools/call" for span in spans(collector)) == 4)
    lines = slow_calls(gateway)
    for line in lines:
        spent = [line[f"{name}_seconds"] for name in ("server", "converting", "storing")]
        assert min(spent) >= PAUSE * 0.9
        assert line["server_seconds"] + line["converting_seconds"] <= line["seconds"]
    logged = {name: sum(line.get(f"{name}_seconds", 0) for line in lines) for name in PHASES}
    assert (len(lines), logged["queue"] > 0) == (4, True)
    attributes = [each for span in spans(collector) for each in span.attributes]
    traced = {
        name: sum(each.value.double_value for each in attributes if each.key == f"mcp.gateway.{name}_seconds")
        for name in PHASES
    }
    assert counted == pytest.approx(logged, abs=0.01) == traced


def test_a_call_that_the_client_gives_up_on_names_the_server(tmp_path):
    with Run(tmp_path, "log.format=json", program=hastened("outcomes", _SLOW_SECONDS=PAUSE / 2)) as gateway:
        id = gateway.start(*CALL, script=[])
        time.sleep(PAUSE)
        gateway.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
        [line] = eventually(lambda: slow_calls(gateway))
    assert (line["outcome"], line["tool"], line["request"]) == ("cancelled", "photo", id)
    assert line["server_seconds"] == pytest.approx(line["seconds"], rel=0.5)


def test_a_tools_error_is_an_outcome_of_its_own(tmp_path):
    with Serve(tmp_path, "links.tool=true") as gateway:
        for flag in (True, False, "true"):
            call(gateway, *CALL, script=[sending(tmp_path, reply({"content": [], "isError": flag}))])
        call(gateway, "tools/call", {"name": "read_stored", "arguments": {"uri": "none"}})
        counts = [measured(gateway, "requests_total", outcome=each) for each in ("tool_error", "result")]
    assert counts == [2, 2]


@pytest.mark.anyio
async def test_work_side_by_side_counts_once_and_is_not_the_servers():
    async def convert():
        with phase("converting"):
            await anyio.sleep(0.1)

    async def work():
        async with anyio.create_task_group() as tasks:
            for _ in range(50):
                tasks.start_soon(convert)

    timing = Timing(started := time.perf_counter())
    await timing.measure(work)
    phases = timing.phases()
    assert 0.09 <= phases["converting"] <= time.perf_counter() - started - phases["server"]
