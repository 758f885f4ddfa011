"""JSON and JSON Lines."""

import json
import random

import pytest

from gateway_codecs import Damaged
from gateway_codecs.markup import opens_as_json
from tests.codecs.tables.asking import JSON, PLAIN, answer, ask, overview

ORDERS = [
    {"id": n, "price": n + 0.125, "buyer": {"city": city}, "items": [{"qty": n}, {"qty": 1}]}
    for n, city in enumerate(["Porto", "Faro", "Porto"])
]
LINES = "".join(f"{json.dumps(order)}\n" for order in ORDERS)
FIGURES = "SELECT sum(price), count(*) FILTER (buyer.city = 'Porto'), sum(items[1].qty) FROM data"


@pytest.mark.parametrize("label", [JSON, PLAIN])
@pytest.mark.parametrize(
    "data",
    [
        json.dumps(ORDERS),
        json.dumps(ORDERS, indent=2).replace("\n", "\r\n").encode("utf-16"),
        json.dumps({"links": [{"a": 1}], "data": {"orders": ORDERS}}),
        json.dumps([{"page": 1, "orders": ORDERS}, {"page": 2, "orders": []}]),
        json.dumps({"columns": list(ORDERS[0]), "rows": [list(each.values()) for each in ORDERS]}),
        f"```json\n{json.dumps(ORDERS, indent=1)}\n```",
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    ],
)
def test_data_is_the_longest_array_of_records(data, label):
    assert ask(data, FIGURES, label) == ("3.375|2|3", "")


@pytest.mark.parametrize(
    "data",
    [f"Found 3 orders:\n{json.dumps(ORDERS)}", f"Orders: {json.dumps(ORDERS)}", LINES + '{"id": 4, "pri'],
)
def test_lines_that_are_no_json_are_named(data):
    row, warnings = ask(data, FIGURES, PLAIN)
    assert row == "3.375|2|3"
    assert warnings.startswith("Left out as not JSON, 1 line")


def test_the_rest_of_the_document_is_described_and_can_be_queried():
    data = json.dumps({"next": "abc", "page": {"orders": ORDERS, "size": 3}})
    assert overview(data, JSON).startswith(
        'JSON, as the one row of table root: {next: "abc", page: {orders: <table of 3 rows>, size: 3}}\n'
        "Table orders (also data, $.page.orders, 3 rows): id BIGINT, price DECIMAL, buyer STRUCT(city TEXT)"
    )
    assert ask(data, "SELECT next, page.size FROM root", JSON)[0] == "abc|3"


def test_json_that_is_no_table_gives_its_shape():
    data = json.dumps({"name": "x" * 500, "ports": list(range(90)), "tls": {"on": True, "a b": None}})
    assert overview(data, JSON) == (
        f'JSON, as the one row of table data: {{name: "{"x" * 60}…" (500 characters),'
        ' ports: [0, 1, 2, … 90 items in all], tls: {on: true, "a b": null}}'
    )
    assert ask(data, 'SELECT length(name), list_sum(ports), tls."on" FROM data', JSON)[0] == "500|4005|true"


@pytest.mark.parametrize(
    ("value", "selected", "row", "warning"),
    [
        (
            [{"a": {"n": "9"}}, {"a": {"n": "10"}}, {"a": {"n": "n/a"}}],
            "max(a.n), max(a_n_text)",
            "10|n/a",
            "a.n",
        ),
        ([{"n": 9}, {"n": 10}, {"n": float("nan")}, {}], "max(n), count(*)", "10|4", "'nan'"),
        ([{"n": 2**70}, {"n": 1}], "sum(n)", str(2**70 + 1), ""),
        ([{"n": [2**70 + 1]}], "n->>0", str(2**70 + 1), ""),
        ([{"n": [-1, 5]}, {"n": [3]}], "min(n[1])", "-1", ""),
        ([{"n": [9, "x"]}, {"n": [10]}], "max(n[1]::INT)", "10", "mixed values"),
        ([{"s": ""}, {"s": None}, {"s": " a"}], "count(s), max(length(s))", "2|2", ""),
        ([{"s": "a\ud800", "t": ["\ud800"]}], "s, t[1]", "a\ufffd|\ufffd", ""),
        ([{"Id": 1, "id": 2, "": 3}], "Id, id_2, unnamed", "1|2|3", ""),
        ({f"u{n}": {"age": n} for n in range(12)}, "arg_max(key, age)", "u11", ""),
        ({"values": [["city", "n"], ["Porto", "9"], ["Faro", "10"]]}, "max(n)", "10", ""),
        ([{"v": "1.10"}, {"v": "1.9"}], "max(v)", "1.9", "stored as text"),
        ({f"a{n}": {f"b{m}": m for m in range(50)} for n in range(9)}, "a8.b49", "49", ""),
        ({f"a{n}": n for n in range(3_000)}, "value.a2999", "2999", ""),
        ([3, 1, 2], "sum(value)", "6", ""),
        ([], "count(*)", "0", ""),
    ],
)
def test_values(value, selected, row, warning):
    found, warnings = ask(json.dumps(value), f"SELECT {selected} FROM data", JSON)
    assert found == row
    assert warning in warnings if warning else not warnings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": [\n{"b": 1},\n{"b": 2}', "not valid at line 3"),
        ('[\n{"b": 1},\n{"b": 2},\n]', "not valid at line"),
        ("[" * 100_000, "nested too deeply"),
        ("", "no JSON"),
    ],
    ids=["cut", "comma", "deep", "empty"],
)
def test_broken_json_is_refused(text, cause):
    with pytest.raises(Damaged, match=cause):
        overview(text, JSON)


@pytest.mark.parametrize("seed", range(40))
def test_any_json_has_an_overview_and_rows_within_the_limit(seed):
    chance = random.Random(seed)

    def value(depth):
        kind = chance.randrange(3) if depth else 0
        if kind == 1:
            return [value(depth - 1) for _ in range(chance.randrange(5))]
        if kind == 2:
            keys = chance.sample(
                ["a", "A", "", "b.c", "'\"", "[]", "data", "\0", "é\ud800", "value"], chance.randrange(5)
            )
            return {key: value(depth - 1) for key in keys}
        return chance.choice(
            [None, True, -7, 2**64, 0.5, float("inf"), "", "007", "1,5", "x|\n\0", "é" * 200]
        )

    data = json.dumps(chance.choice([[value(3) for _ in range(4)], {"a": value(4), "data": value(4)}]))
    limit = chance.choice([300, 5_000])
    assert 0 < len(overview(data, JSON, limit).encode()) <= limit
    assert 0 < len(answer(data, "FROM data", JSON, limit).encode()) <= limit


@pytest.mark.parametrize(
    ("own", "count"), [([{"a": 1}, {"a": 2}], "2"), ([], "0"), ([7], "1"), ({"a": 1}, "1")]
)
def test_a_key_named_data_is_the_table_data(own, count):
    text = json.dumps({"included": ORDERS, "data": own})
    assert ask(text, "SELECT count(*) FROM data", JSON)[0] == count
    assert ask(text, "SELECT count(*) FROM included", JSON)[0] == "3"


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("before", "after", "left_out"),
    [
        ("Found 3 rows:\n", "", "1 line: 'Found 3 rows:'"),
        ("Rows:\r\n```json\r\n", "\r\n```\r\nTook 2 s", "2 lines: 'Rows:', 'Took 2 s'"),
        ("# A\nb\nc\nd\n\ne\n```\n", "\n```", "5 lines: '# A', 'b', 'c', 'd' and 1 more"),
    ],
)
def test_words_around_json_are_left_out_and_quoted(before, after, left_out, indent):
    text = before + json.dumps(ORDERS, indent=indent) + after
    assert opens_as_json(text[:60])
    assert ask(text, FIGURES, PLAIN) == ("3.375|2|3", f"Left out as not JSON, {left_out}.")


@pytest.mark.parametrize("text", ["[INFO] started", "See:\n[a link](b)", "a {\n color: red }", "words"])
def test_other_text_does_not_open_as_json(text):
    assert not opens_as_json(text)
