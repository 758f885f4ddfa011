"""What comes back from a worker is data of the declared type."""

import random
import re
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import get_type_hints

import pytest

import mcp_media_gateway
from gateway_codecs import CodecError, Damaged, Document, Picture, Region, Still
from mcp_media_gateway.media import codecs
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.workers import answers
from tests.workers.test_pool import pool

NOTHING = Payload.of(b"")
STILL = Still(Picture(b"\0\xff", "image/png", 1, 2, Region(0, 0, 1, 2), 3, 4, remarks=("a",)), 1.5)


@pytest.mark.parametrize("name", codecs.ANSWER_TYPES)
def test_the_table_agrees_with_the_annotations(name):
    assert codecs.ANSWER_TYPES[name] == get_type_hints(resolve_name(name))["return"]


def test_every_decoder_that_the_gateway_names_has_a_row():
    source = "".join(
        file.read_text("utf-8") for file in Path(mcp_media_gateway.__file__).parent.rglob("*.py")
    )
    modules = "|".join(name for name in codecs.__all__ if isinstance(getattr(codecs, name), str))
    named = {f"gateway_{name}" for name in re.findall(rf"(?<![\w.])codecs\.(?:{modules})\.\w+", source)}
    assert named
    assert named <= set(codecs.ANSWER_TYPES)


@pytest.mark.parametrize(
    ("value", "declared"),
    [
        ((STILL, STILL), tuple[Still, ...]),
        ("text", str),
        (None, str | None),
        (Document(("stray \udcff byte", "\ud83d"), "page"), Document),
        ({(), ("\udc80", 1)}, set[tuple[str | int, ...]]),
    ],
)
def test_a_value_comes_back_as_it_was(value, declared):
    back = answers.decode(answers.encode(value), declared)
    assert back == value
    assert isinstance(value, set) or ascii(back) == ascii(value)


def test_an_error_comes_back_as_the_nearest_public_kind():
    class Torn(Damaged):
        pass

    error = answers.decode(answers.encode(Torn("cut short")), str)
    assert (type(error), str(error)) == (Damaged, "cut short")


def test_damaged_bytes_are_refused_or_have_the_declared_type():
    chance, whole = random.Random(1), answers.encode(STILL)
    for _ in range(3000):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        with suppress(answers.Malformed):
            still = answers.decode(bytes(damaged), Still)
            assert (type(still.picture.data), type(still.picture.region.x)) == (bytes, int)
    with pytest.raises(answers.Malformed):
        answers.decode(b"\x92\xc0" + b"\x91" * 100_000, Still)


@pytest.mark.anyio
async def test_another_type_or_a_pickle_costs_the_job_and_its_worker(planted, tmp_path):
    async with pool() as (workers, _):
        assert await workers.run("jobs.echo", Still, NOTHING, 0, value=STILL) == STILL
        with pytest.raises(CodecError, match="malformed"):
            await workers.run("jobs.echo", Still, NOTHING, 0, value="text")
        with pytest.raises(CodecError, match="malformed"):
            await workers.run("jobs.pickled", str, NOTHING, 0, path=str(tmp_path / "made"))
        assert (workers.alive, workers.losses) == (0, 2)
    assert not (tmp_path / "made").exists()
