"""Sharing the loop between bulk work and small calls."""

import itertools
from types import SimpleNamespace

import anyio
import pytest

from mcp_media_gateway.system import tasks

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("writers", [1, 50])
async def test_bulk_work_gets_one_slice_of_a_turn_however_much_is_waiting(monkeypatch, writers):
    pieces, by_turn = [], [0]
    monkeypatch.setattr(tasks, "time", SimpleNamespace(perf_counter=lambda: len(pieces) * 0.0009))

    async def write(number):
        for _ in range(20):
            await tasks.yield_to_loop()
            pieces.append(number)

    async with anyio.create_task_group() as group:
        for number in range(writers):
            group.start_soon(write, number)
        while by_turn[-1] < 20 * writers:
            await anyio.lowlevel.checkpoint()
            by_turn.append(len(pieces))
    assert 0 < max(after - before for before, after in itertools.pairwise(by_turn)) <= 8
