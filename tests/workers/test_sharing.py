"""Equal jobs run once, failures are remembered, and a job that was only held up has not failed."""

import sys

import anyio
import psutil
import pytest

from gateway_codecs import CodecError, Locked
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.workers import NotReady, cache, watchdog
from tests.windows import IS_WINE
from tests.workers.test_pool import SNIFF, occupy, pool, until

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("planted")]
SMALL = b"data"
# Without a cache these are not hashed at first, and they differ only where no sample is taken.
LARGE, ALIKE = (bytes(300_000) + middle + bytes(300_000) for middle in (b"a", b"b"))


async def stamp(workers, data=SMALL, limit=0, **named):
    """Differs at each run, whether it is an answer or an error."""
    try:
        return await workers.run("jobs.stamp", str, Payload.of(data), limit, **named)
    except CodecError as error:
        return type(error), str(error)


async def together(*jobs):
    outcomes = [None] * len(jobs)

    async def collect(number):
        outcomes[number] = await jobs[number]

    async with anyio.create_task_group() as tasks:
        for number in range(len(jobs)):
            tasks.start_soon(collect, number)
    return outcomes


async def test_equal_jobs_in_flight_share_a_run_and_others_do_not():
    async with pool(cache_bytes=0) as (workers, _):
        kinds = [(SMALL, "a"), (SMALL, "b"), (LARGE, "a"), (ALIKE, "a")]
        outcomes = await together(*(stamp(workers, data, caller=who, seconds=0.1) for data, who in kinds * 8))
        assert outcomes == outcomes[:4] * 8
        assert len(set(outcomes)) == 4
        assert await stamp(workers, caller="a", seconds=0.1) not in outcomes


@pytest.mark.parametrize("leavers", [1, 2])
async def test_a_shared_run_stops_only_when_the_last_one_leaves(leavers):
    async with pool(workers=1) as (workers, tasks):
        before = set(psutil.Process().children())
        await stamp(workers, b"first")
        [worker] = set(psutil.Process().children()) - before
        worker.suspend()
        scopes, outcomes = [anyio.CancelScope(), anyio.CancelScope()], []

        async def wait(scope):
            with scope:
                outcomes.append(await stamp(workers))

        for scope in scopes:
            tasks.start_soon(wait, scope)
            await anyio.wait_all_tasks_blocked()
        for scope in scopes[:leavers]:
            scope.cancel()
        await anyio.wait_all_tasks_blocked()
        if leavers == 1:
            worker.resume()
        await until(lambda: not workers.jobs)
        await anyio.wait_all_tasks_blocked()  # those who wait learn of it a turn later
        assert worker.is_running() == (leavers == 1)
        again = await stamp(workers)
        assert isinstance(again, str)
        assert outcomes == [again] * (2 - leavers)


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
async def test_an_error_is_remembered_for_a_while(monkeypatch, data):
    async with pool(cache_bytes=0) as (workers, _):
        first = await stamp(workers, data, end="error")
        assert first[0] is Locked
        assert await stamp(workers, data, end="error") == first
        monkeypatch.setattr(cache, "FAILURE_SECONDS", 0)
        assert len({first, *[await stamp(workers, ALIKE, end="error") for _ in range(2)]}) == 3


@pytest.mark.parametrize(
    ("job", "cause"), [({"end": "crash"}, "crashed"), ({"seconds": 60, "limit": 0.1}, "took longer")]
)
async def test_a_crash_or_a_time_out_costs_one_worker(monkeypatch, job, cause):
    monkeypatch.setattr(watchdog, "MAX_STRETCH", 1000)  # the machine may be loaded
    async with pool() as (workers, _):
        for _ in range(3):
            kind, message = await stamp(workers, **job)
            assert (kind, cause in message) == (CodecError, True)
        assert workers.losses == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there a kill looks like any other exit")
async def test_a_job_whose_worker_was_killed_is_tried_again():
    async with pool() as (workers, _):
        before = set(psutil.Process().children())
        await stamp(workers, b"first")
        [worker] = set(psutil.Process().children()) - before
        worker.suspend()

        async def kill():
            await anyio.wait_all_tasks_blocked()
            worker.kill()

        (_, message), _ = await together(stamp(workers), kill())
        assert "crashed" in message
        assert isinstance(await stamp(workers), str)


@pytest.mark.skipif(IS_WINE, reason="Wine 8 does not tell the processor time of another process")
async def test_a_starved_job_gets_more_time_and_never_counts_as_failed(monkeypatch):
    async with pool(workers=1) as (workers, _):

        async def trickle():
            return await workers.run("jobs.trickle", str, Payload.of(b""), 0.8, seconds=1.2)

        await stamp(workers)
        monkeypatch.setattr(watchdog, "MAX_STRETCH", 1)
        with pytest.raises(NotReady, match="too busy"):
            await trickle()
        monkeypatch.setattr(watchdog, "MAX_STRETCH", 1000)
        await stamp(workers, seconds=0.01)
        assert await trickle() == "done"


async def test_a_job_that_found_no_worker_runs_on_the_next_try():
    async with pool(workers=1, queue=1) as (workers, tasks):
        worker = await occupy(workers, tasks, "a", [])
        tasks.start_soon(lambda: workers.run(*SNIFF, Payload.of(b""), 0, caller="a"))
        await anyio.wait_all_tasks_blocked()
        assert (await stamp(workers, caller="a"))[0] is NotReady
        worker.resume()
        await until(lambda: not workers.jobs)
        assert isinstance(await stamp(workers, caller="a"), str)
