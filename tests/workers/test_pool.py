"""The pool, with real workers."""

import os
import sys
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest

from gateway_codecs import Utterance
from mcp_media_gateway.config.settings import Capacity
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.system.cpus import usable_cpus
from mcp_media_gateway.workers import NotReady, scheduler
from mcp_media_gateway.workers.pool import Workers
from tests.samples import PNG
from tests.speech import model_folder, needs_speech, spoken

pytestmark = pytest.mark.anyio
SNIFF = "gateway_codecs.sniffing.sniff", str | None


@asynccontextmanager
async def pool(private=(), is_confined=True, **capacity):
    async with anyio.create_task_group() as tasks:
        yield Workers(Capacity(**capacity), tasks, private=private, is_confined=is_confined), tasks
        tasks.cancel_scope.cancel()


async def until(condition):
    while not condition():
        await anyio.sleep(0.01)


async def occupy(workers, tasks, caller, answers):
    """Starts a job in the idle worker, which is stopped so that it takes for ever. Returns that worker."""
    before, jobs = set(psutil.Process().children()), workers.jobs
    await workers.run(*SNIFF, Payload.of(b"first"), 0, caller=caller)
    [worker] = set(psutil.Process().children()) - before
    worker.suspend()

    async def run():
        answers.append(await workers.run(*SNIFF, Payload.of(PNG), 0, caller=caller))

    tasks.start_soon(run)
    await until(lambda: workers.jobs > jobs)
    await anyio.sleep(2 * scheduler.SPARE_WAIT_SECONDS)
    await anyio.wait_all_tasks_blocked()
    return worker


async def test_a_small_job_passes_long_ones_which_still_finish(monkeypatch):
    monkeypatch.setattr(scheduler, "QUICK_SECONDS", 0)
    async with pool(workers=1) as (workers, tasks):
        first = await occupy(workers, tasks, "a", answers := [])
        await occupy(workers, tasks, "b", answers)
        assert await workers.run(*SNIFF, Payload.of(PNG), 0, caller="c") == "image/png"
        assert (answers, workers.alive) == ([], 2)
        first.resume()
        await until(lambda: len(answers) == 2)
        assert (answers, workers.jobs, workers.losses) == (["image/png"] * 2, 0, 0)


@pytest.mark.parametrize(("queue", "cause"), [(0, "no worker was free"), (1, "capacity.queue")])
async def test_waiting_ends_at_the_deadline_or_at_a_limit_that_was_set(queue, cause):
    async with pool(workers=1, queue=queue) as (workers, tasks):
        await occupy(workers, tasks, "a", [])
        tasks.start_soon(lambda: workers.run(*SNIFF, Payload.of(b"waits"), 0, caller="a"))
        await until(lambda: workers.jobs == 2)
        with pytest.raises(NotReady, match=cause):
            await workers.run(*SNIFF, Payload.of(b"late"), 0.01, caller="a")
        assert workers.jobs == 2


async def test_a_warm_worker_takes_the_first_job_even_of_the_gateway_itself():
    async with pool() as (workers, _):
        workers.warm()
        workers.warm()
        assert workers.alive == 1
        refusals = "mcp_media_gateway.media.structured.schemas.refusals", set[tuple[str, ...]]
        question = Payload.of(b'[{"properties": {"a": {"const": "x"}}}, {"a": "y"}]')
        assert await workers.run(*refusals, question, 0, changed=[("a",)]) == {("a",)}
        assert workers.alive == 1


@pytest.mark.outside
@needs_speech
async def test_speech_runs_within_a_workers_memory():
    data, model = Payload.of(spoken("The meeting is on Friday morning.")), str(model_folder())
    async with pool() as (workers, _):
        [utterance] = await workers.run(
            "gateway_codecs.speech.transcribe", list[Utterance], data, 0, model=model, start=0, stop=60
        )
    assert "Friday" in utterance.text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/a/b", {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "max 100000\n"}, 1),
        ("4:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "300000\n"}, 3),
        ("4:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, 64),
    ],
)
async def test_a_containers_quota_limits_the_cpus(tmp_path, monkeypatch, membership, files, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    files = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n", **files}
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **paths}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == count


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no niceness or sessions")
async def test_a_worker_yields_the_processor_to_the_gateway():
    async with pool(workers=1) as (workers, _):
        before = set(psutil.Process().children())
        await workers.run(*SNIFF, Payload.of(PNG), 0)
        [worker] = set(psutil.Process().children()) - before
        assert worker.nice() == min(os.nice(0) + 10, 19)
        assert os.getsid(worker.pid) == os.getsid(0)  # or Linux would give it an equal share all the same
        assert os.getpgid(worker.pid) == worker.pid
