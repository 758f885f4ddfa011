"""Queries in real workers, which are confined and have limits."""

import sys

import pytest

from gateway_codecs import CodecError
from mcp_media_gateway.protocol.payload import Payload
from tests.codecs.tables.asking import CSV, MAX_BYTES
from tests.codecs.tables.test_binary_formats import parquet, sqlite
from tests.documents import xlsx
from tests.workers.test_pool import pool

pytestmark = pytest.mark.anyio
TABLE = b"n\n1\n2\n"
SUM = "SELECT sum(n) FROM data"


async def last_row(workers, data, sql, seconds=60, label=CSV):
    arguments = {"sql": sql, "label": label, "max_bytes": MAX_BYTES}
    answer = await workers.run("gateway_codecs.tables.query", str, Payload.of(data), seconds, **arguments)
    return answer.splitlines()[-1]


async def test_every_format_is_read(tmp_path):
    database = sqlite(tmp_path, "CREATE TABLE t AS SELECT 55 AS n")
    legacy = "city,n\nKöln,50\nMünchen,5\n".encode("cp1252")
    async with pool(workers=1) as (workers, _):
        for data in (legacy, b'[{"n": 55}]', xlsx([["n"], [55]]), parquet(tmp_path), database):
            assert await last_row(workers, data, SUM, label="application/octet-stream") == "55"


async def test_the_call_after_an_endless_query_works():
    async with pool(workers=1) as (workers, _):
        with pytest.raises(CodecError, match="transcode_seconds"):
            await last_row(workers, TABLE, "SELECT max(hash(range)) FROM range(1e15::BIGINT)", seconds=1)
        assert await last_row(workers, TABLE, SUM) == "3"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")
async def test_a_query_that_takes_too_much_memory_gives_it_back():
    async with pool(workers=1, worker_bytes=400 << 20) as (workers, _):
        # Now and then the allocation that fails is one that DuckDB does not survive.
        with pytest.raises(CodecError, match=r"worker_bytes|crashed"):
            await last_row(
                workers, TABLE, "SELECT count(DISTINCT repeat('x', 999) || range) FROM range(9999999)"
            )
        # Python needs this memory, and cannot take it from what DuckDB's allocator holds.
        assert await last_row(workers, b'{"n": 3}' + b" " * (60 << 20), SUM) == "3"
