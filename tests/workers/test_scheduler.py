"""Whose job runs next, on a clock that the test holds."""

import random

import pytest

from mcp_media_gateway.workers.scheduler import QUICK_SECONDS, SPARE_WAIT_SECONDS, JobKind, Scheduler, Turn

pytestmark = pytest.mark.anyio


def join(scheduler, caller, function="audio", size=0, now=0, count=1, is_long=False):
    joined = [Turn(JobKind.of(caller, function, size), now, is_long) for _ in range(count)]
    for turn in joined:
        scheduler.join(turn)
    return joined


def running(joined):
    return [turn for turn in joined if turn.granted.is_set()]


async def test_callers_take_turns_however_much_each_has_waiting():
    scheduler, order = Scheduler(1), []
    left = join(scheduler, "a", count=9) + join(scheduler, "b", count=2) + join(scheduler, "c", count=2)
    while left:
        [turn] = running(left)
        order.append(turn.kind.caller)
        left.remove(turn)
        scheduler.leave(turn, 0)
    assert "".join(order) == "abcabc" + "a" * 7


@pytest.mark.parametrize(
    ("caller", "function", "size"), [("b", "audio", 10**8), ("a", "image", 10**8), ("a", "audio", 9000)]
)
async def test_long_jobs_do_not_hold_up_one_of_another_kind(caller, function, size):
    scheduler = Scheduler(2)
    long = join(scheduler, "a", "audio", 10**8, count=9)
    small = join(scheduler, caller, function, size, now=5)
    scheduler.advance(5 + 2 * SPARE_WAIT_SECONDS)
    assert running(long + small) == long[:2] + small


async def test_a_long_job_loses_the_spare_place_and_runs_later():
    scheduler = Scheduler(1)
    [first], [second] = join(scheduler, "a"), join(scheduler, "b")
    scheduler.advance(1)
    scheduler.advance(99)
    assert (second.granted.is_set(), second.scope.cancel_called) == (True, False)
    [small] = join(scheduler, "c", "image", now=99)
    scheduler.advance(99 + QUICK_SECONDS)
    assert second.scope.cancel_called
    scheduler.leave(second, 102)
    [again] = join(scheduler, "b", now=102, is_long=True)
    assert running([small, again]) == [small]
    scheduler.leave(small, 103)
    assert not again.granted.is_set()
    scheduler.leave(first, 104)
    assert again.granted.is_set()


@pytest.mark.parametrize("seed", range(20))
async def test_no_place_is_idle_or_overfilled_and_none_is_lost(seed):
    chance, present = random.Random(seed), []
    scheduler = Scheduler(places := chance.randint(1, 3))
    for now in range(200):
        if present and chance.random() < 0.45:
            scheduler.leave(present.pop(chance.randrange(len(present))), now)
        else:
            present += join(scheduler, chance.choice("abc"), chance.choice("xy"), now=now)
        for turn in [turn for turn in present if turn.scope.cancel_called]:
            present.remove(turn)
            scheduler.leave(turn, now)
            present += join(scheduler, turn.kind.caller, turn.kind.function, now=now, is_long=True)
        assert min(places, len(present)) <= len(running(present)) <= places + 1
    for turn in present:
        scheduler.leave(turn, 200)
    assert not scheduler.is_anyone_waiting
