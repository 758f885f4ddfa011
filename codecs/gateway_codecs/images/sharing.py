"""Share a number of bytes among tiles, each written in the way that loses least for what it saves."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import NamedTuple

from .writers import FEW_COLOURS, LOW_QUALITY, PALETTE_PNG, PNG, Drafts, Writer

_THREADS = 4
_QUALITIES = (72, LOW_QUALITY, 40, 20)
_INVISIBLE_LOSS_PER_BYTE = 30  # a `_loss` of less than this for each byte saved cannot be seen
_BEST_CASE = 0.75  # of an estimate

_Losses = dict[Writer, float]


class _Change(NamedTuple):
    """Another writer for one tile."""

    loss_per_byte: float
    """The loss that each byte avoids."""
    growth: float
    tile: int
    writer: Writer


def share(tiles: Sequence[Drafts], each: int, total: int, *, or_fewer: bool) -> list[Writer]:
    """A writer for each tile, so that each fits in `each` and all in `total`, where 0 is no limit.

    If they cannot fit, there are none, or with `or_fewer` those of as many leading tiles as can.
    """
    limits = each or math.inf, total or math.inf
    choices: list[_Losses] = [{} for _ in tiles]
    with ThreadPoolExecutor(_THREADS) as threads:
        for writers, discount in ((_good_writers, 1), (_compact_writers, _BEST_CASE)):
            for losses, more in zip(choices, threads.map(_losses, tiles, map(writers, tiles)), strict=True):
                losses |= more
            min_tiles = 1 if or_fewer and writers is _compact_writers else len(tiles)
            # A plan rests on estimates, which its files correct. So the first that fits is tried once more.
            has_fitted = False
            while len(plan := _plan(tiles, choices, *limits, discount)) >= min_tiles:
                sizes = [file.size for file in threads.map(Drafts.file, tiles, plan)]
                if _how_many_fit(sizes, *limits) == len(plan):
                    if has_fitted:
                        return plan
                    has_fitted = True
    return []


def _good_writers(tile: Drafts) -> Iterator[Writer]:
    yield tile.lossy
    if PNG.mime in tile.formats:
        yield from (PNG.at(2), PALETTE_PNG)


def _compact_writers(tile: Drafts) -> Iterator[Writer]:
    if tile.has_quality:
        yield from map(tile.lossy.at, _QUALITIES)
    if PNG.mime in tile.formats:
        yield from FEW_COLOURS


def _losses(tile: Drafts, writers: Iterator[Writer]) -> _Losses:
    samples = tile.pixels.width * tile.pixels.height * tile.pixels.bands
    return {writer: _loss(tile, writer) * samples for writer in writers}


def _loss(tile: Drafts, writer: Writer) -> float:
    """The mean squared error. What survives blurring, as a lost hue or shade does, counts far more."""
    if writer.save is PNG.save:
        return 0
    difference = tile.difference(writer).copy_memory()
    blurred = difference.shrink(min(4, difference.width), min(4, difference.height))
    return float((difference * difference).avg() + 16 * (blurred * blurred).avg())


def _plan(
    tiles: Sequence[Drafts], choices: Sequence[_Losses], each: float, total: float, discount: float
) -> list[Writer]:
    """Choose a writer for each of the leading tiles that fit, trading loss against bytes."""
    options = []  # for each tile: the size and loss of each writer that fits
    for tile, losses in zip(tiles, choices, strict=True):
        sized = {writer: (tile.size(writer), loss) for writer, loss in losses.items()}
        if not (fitting := {writer: cost for writer, cost in sized.items() if cost[0] <= each}):
            break
        options.append(fitting)
    smallest = [
        (tile, min(costs, key=costs.__getitem__)) for tile, costs in zip(tiles, options, strict=False)
    ]
    min_sizes = [
        tile.size(writer) * (1 if tile.is_written(writer) else discount) for tile, writer in smallest
    ]
    del options[_how_many_fit(min_sizes, each, total) :]
    plan = [
        min(costs, key=lambda w: costs[w][1] + _INVISIBLE_LOSS_PER_BYTE * costs[w][0]) for costs in options
    ]

    def spare() -> float:
        return total - sum(costs[writer][0] for costs, writer in zip(options, plan, strict=True))

    def changes() -> Iterator[_Change]:
        for index, costs in enumerate(options):
            size_now, loss_now = costs[plan[index]]
            for writer, (size, loss) in costs.items():
                if size != size_now:
                    yield _Change((loss_now - loss) / (size - size_now), size - size_now, index, writer)

    while spare() < 0:
        if not (savings := [change for change in changes() if change.growth < 0]):
            return [writer for _, writer in smallest[: len(plan)]]
        cheapest = min(savings, key=lambda change: change.loss_per_byte)
        plan[cheapest.tile] = cheapest.writer
    # The last step down usually saves more than it had to.
    while gains := [
        one for one in changes() if 0 < one.growth <= spare() and one.loss_per_byte > _INVISIBLE_LOSS_PER_BYTE
    ]:
        best = max(gains, key=lambda change: change.loss_per_byte)
        plan[best.tile] = best.writer
    return plan


def _how_many_fit(sizes: Sequence[float], each: float, total: float) -> int:
    fits = [size <= each and so_far <= total for size, so_far in zip(sizes, accumulate(sizes), strict=True)]
    return [*fits, False].index(False)
