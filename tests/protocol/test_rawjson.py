"""Documents whose shape makes them costly to open."""

import json
import tracemalloc

import pytest
from msgspec import Raw

from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message, Unreadable
from mcp_media_gateway.protocol.rawjson import MAX_MEMBERS

PICTURE = b'"%b"' % (b"QUJD" * 5000)
COSTLY = {
    "numbers": lambda: b"[%b0]" % (b"0," * 3_000_000),
    "numbers and a picture": lambda: b"[%b%b]" % (b"0," * 3_000_000, PICTURE),
    "objects": lambda: b"[%b{}]" % (b"{}," * 2_000_000),
    "keys": lambda: b'{%b"":0}' % b"".join(b'"%d":0,' % number for number in range(900_000)),
    "NaN": lambda: b"[%b0]" % (b"[1.5,NaN,-Infinity]," * 400_000),
    "lone surrogates": lambda: b"[%b0]" % (b'"\\ud800",' * 900_000),
}


@pytest.mark.parametrize("member", [b"content", b"structuredContent"])
@pytest.mark.parametrize("shape", COSTLY)
def test_a_crowded_value_stays_closed_and_keeps_its_bytes(shape, member):
    value = COSTLY[shape]()
    data = b'{"jsonrpc":"2.0","id":1,"result":{"%b":%b}}' % (member, value)
    tracemalloc.start()
    try:
        message = Message.parse(data)
        node = rawjson.open_object(message.body, "result")[member.decode()]
        assert (rawjson.items(node), rawjson.members(node)) == (None, None)
        assert rawjson.open_objects({"": node}, "") == []
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * len(data)
    message.edited()
    assert b"".join(message.parts) == data


@pytest.mark.parametrize("item", [b"0", b"NaN"])
def test_the_bound_is_on_members_not_on_commas(item):
    def array(count):
        return b"[%b]" % b",".join([item] * count)

    assert len(rawjson.items(Raw(array(MAX_MEMBERS - 1)))) == MAX_MEMBERS - 1
    assert rawjson.items(Raw(array(MAX_MEMBERS + 1))) is None
    assert list(map(bytes, rawjson.items(Raw(b"[%b,1]" % array(10**6))))) == [array(10**6), b"1"]


def test_stand_ins_never_show():
    data = b'{"isNaN":NaN,"[ ]":"NaN \\ud800","\\ud83d\\ude00":[Infinity],"a":{"b":-Infinity}}'
    opened = rawjson.members(rawjson.parse(data))
    assert repr(rawjson.value(opened)) == repr(json.loads(data))


def test_a_huge_batch_is_refused():
    with pytest.raises(Unreadable, match="more than 1,000"):
        Message.parse(json.dumps([{"jsonrpc": "2.0", "method": "a"}] * 1001).encode())


@pytest.mark.parametrize(
    "array", [b"[]", b"[1]", b"[%b]" % (b" " * 20_000), b"[%b1 ]" % (b"1.0," * 9000), b"null"], ids=len
)
def test_an_array_gains_an_item_and_keeps_its_spelling(array):
    text = b"".join(rawjson.dump(rawjson.with_item(Raw(array), {"a": 1})))
    assert json.loads(text) == [*(json.loads(array) or ()), {"a": 1}]
    assert text.count(b"1.0") == array.count(b"1.0")
