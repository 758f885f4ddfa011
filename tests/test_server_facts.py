import time

import pytest

from mcp_media_gateway import server_facts
from mcp_media_gateway.server_facts import ServerFacts

pytestmark = pytest.mark.anyio

CURSORS = [None, "", *map(str, range(48))]


def page(cursor, **more):
    at = CURSORS.index(cursor)
    following = {"nextCursor": CURSORS[at + 1]} if at + 1 < len(CURSORS) else {}
    return {"tools": [{"name": f"tool{at}"}], **following, **more}


async def asked_by(facts):
    asked = []

    async def ask(_method, params):
        asked.append(params.get("cursor"))
        return page(asked[-1])

    await facts.refresh(ask, "server")
    return asked


async def test_a_list_is_learnt_from_the_clients_own_pages():
    facts = ServerFacts()
    for cursor in CURSORS:
        facts.learn_page(cursor, page(cursor), time.perf_counter())
    assert (await asked_by(facts), len(facts.known_tools)) == ([], 50)


async def test_the_empty_string_is_a_cursor():
    assert await asked_by(ServerFacts()) == CURSORS


@pytest.mark.parametrize(("milliseconds", "is_stale"), [(10_000, True), (3_600_000, False)])
async def test_a_list_lasts_as_long_as_its_server_says(monkeypatch, milliseconds, is_stale):
    facts, now = ServerFacts(), time.perf_counter()
    monkeypatch.setattr(time, "perf_counter", lambda: now)
    facts.learn_page(None, {"tools": [], "ttlMs": milliseconds}, now)
    now += 20 if is_stale else 1000
    assert bool(await asked_by(facts)) == is_stale


async def test_lists_are_shared_and_bounded(monkeypatch):
    monkeypatch.setattr(server_facts, "_MAX_KEPT_BYTES", 2500)

    def having(letter):
        facts = ServerFacts()
        facts.learn_page(None, {"tools": [{"name": "t", "description": letter * 1000}]}, time.perf_counter())
        return facts

    alike = [having("a") for _ in range(50)]
    assert all(each.known_tool("t") is alike[0].known_tool("t") is not None for each in alike)
    newer = [having("b"), having("c")]
    assert [each.knows_tools for each in (alike[0], *newer)] == [False, True, True]
    assert await asked_by(alike[0]) == CURSORS
