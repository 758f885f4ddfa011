import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.codecs.documents.pdfs import (
    PROSE,
    cells,
    filled,
    frame,
    grid,
    image,
    line,
    lines_of,
    placed,
    upwards,
)

CASES = [
    ["District", "FY 2007", "FY 2008"],
    ["Charged", "290", "259"],
    ["Cases", "217", "197"],
    ["Fines", "", "12"],
]
TURNS = [b"", b"0 1 -1 0 792 0 cm ", b"0 -1 1 0 -300 612 cm "]


def written(rows):
    return [f"| {' | '.join(row)} |" for row in rows]


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize(
    "rules", [b"", grid([195, 300, 400, 500], [712, 696, 680, 664, 648])], ids=["bare", "ruled"]
)
@pytest.mark.parametrize("order", [lambda cell: 0, lambda cell: cell[1]], ids=["by row", "by column"])
def test_a_table_keeps_its_rows_and_its_empty_cells(turn, rules, order):
    assert lines_of(turn, rules, placed(*sorted(cells(CASES, [200, 305, 405]), key=order))) == written(CASES)


def test_votes_stay_under_names_that_run_upwards():
    names = [upwards(name, x, 604) for name, x in (("Ann Lee", 135), ("Bo Ek", 160), ("Cy Young", 185))]
    rows = [
        ["Alcona", "963", "", "76"],
        ["Curtis", "", "349", ""],
        ["Gustin", "611", "180", "22"],
        ["Hawes", "8", "", ""],
    ]
    rules = grid([120, 145, 170, 195], [680, 600, 584, 568, 552, 536])
    found = lines_of(rules, *names, placed(*cells(rows, [70, 122, 147, 172], top=588)))
    assert found == written([["", "Ann Lee", "Bo Ek", "Cy Young"], *rows])


def test_a_rule_parts_figures_that_touch():
    rows = [["Votes", "Seats"], ["82371", "3396"], ["5", "7"]]
    assert lines_of(grid([48, 81, 120], [712, 696, 680, 664]), placed(*cells(rows, [50, 81]))) == written(
        rows
    )


@pytest.mark.parametrize("leader", ["." * 18, " ." * 9])
def test_a_leader_takes_no_value_along(leader):
    rows = [["Share", "Low", "High"], [f"0.99 {leader} 800", "", "880"], [f"0.95 {leader} 160", "", "176"]]
    expected = [rows[0], ["0.99", "800", "880"], ["0.95", "160", "176"]]
    assert lines_of(placed(*cells(rows, [50, 132, 200]))) == written(expected)


def test_cells_that_only_letter_spacing_parts_do_not_fuse():
    spaced = placed(("Fees", 50, 636)) + b" BT /F 11 Tf 93.9 Tc 150 636 Td (47) Tj ET"
    assert lines_of(placed(*cells(CASES, [50, 150, 250])), spaced) == written([*CASES, ["Fees", "4", "7"]])


def test_close_figures_are_cells_and_the_thousands_of_one_are_not():
    rows = [["Rent", "1 200", "1,040", "1,120"], ["Fee", "3 500", "2,080", "2,240"]]
    assert lines_of(placed(*cells(rows, [50, 150, 184, 218]))) == written(rows)


def test_headings_that_wrap_or_span_stand_over_their_columns():
    header = [
        ("Loans", 243, 728),
        ("State", 50, 700),
        ("from", 200, 712),
        ("banks", 200, 700),
        ("from", 280, 712),
        ("LIC", 280, 700),
    ]
    body = [["Assam", "12.69", "10.02"], ["Bihar", "40.75", "41.54"]]
    rules = line((50, 742), (320, 742)), line((200, 724), (320, 724)), line((50, 695), (320, 695))
    assert lines_of(*rules, placed(*header, *cells(body, [50, 200, 280], top=682))) == written(
        [["", "Loans", "Loans"], ["State", "from banks", "from LIC"], *body]
    )


def test_a_heading_beside_its_values_still_heads_them():
    body = [["Aba", "001", "x"], ["Uyo", "002", "y"], ["Jos", "003", "z"]]
    found = lines_of(
        placed(*cells([["Town", "Code", "Kind"]], [50, 180, 300], top=716), *cells(body, [50, 150, 300]))
    )
    assert found == written([["Town", "Code", "Kind"], *body])


def test_a_label_that_wraps_stays_in_its_row_and_a_subheading_has_its_own():
    rows = [
        ["Item", "Won", "Lost"],
        ["Matters sent", "", ""],
        ["by courts", "426", "365"],
        ["Appeals", "", ""],
        ["Civil", "29", "25"],
    ]
    assert lines_of(placed(*cells(rows, [50, 200, 300], step=13))) == written(
        [rows[0], ["Matters sent by courts", "426", "365"], *rows[3:]]
    )


def test_a_cell_that_spans_columns_below_the_header_is_named_in_each():
    rules = [frame(45, 660, 300, 54), line((145, 714), (145, 660)), line((245, 714), (245, 678))]
    rules += line((45, 696), (345, 696)), line((45, 678), (345, 678))
    rows = [["Shift", "Mon", "Tue"], ["Late", "Greg", "Ivy"], ["Early", "Farah"]]
    words = [(text, 50 + 100 * x, 700 - 18 * y) for y, row in enumerate(rows) for x, text in enumerate(row)]
    assert lines_of(*rules, placed(*words)) == written([*rows[:2], ["Early", "Farah", "[merged: Farah]"]])


def test_ruled_cells_wrap_and_span():
    rules = [frame(45, 640, 300, 74), line((145, 714), (145, 640)), line((245, 696), (245, 640))]
    rules += line((45, 696), (345, 696)), line((145, 660), (345, 660))
    words = [
        ("Plan", 50, 700),
        ("Cover", 230, 700),
        ("Basic", 50, 684),
        ("Fire and\nflood", 150, 684),
        ("Yes", 250, 684),
    ]
    assert lines_of(*rules, placed(*words, ("Theft", 150, 646), ("No", 250, 646))) == written(
        [["Plan", "Cover", "Cover"], ["Basic", "Fire and flood", "Yes"], ["[merged: Basic]", "Theft", "No"]]
    )


def test_a_ruled_column_that_is_empty_on_this_page_keeps_its_place():
    rows = [["Rent", "", "200"], ["Fee", "", "400"]]
    assert lines_of(
        grid([45, 145, 245, 345], [712, 696, 680]), placed(*cells(rows, [50, 150, 250]))
    ) == written(rows)


def test_rows_need_no_rules_between_them():
    assert lines_of(
        grid([45, 145, 245, 345], [712, 696, 648]), placed(*cells(CASES, [50, 150, 250]))
    ) == written(CASES)


def test_a_value_keeps_its_column_in_a_row_without_upright_rules():
    rules = grid([45, 145, 245, 345], [712, 696, 680, 664]), frame(45, 648, 300, 16)
    assert lines_of(*rules, placed(*cells(CASES, [50, 150, 250]))) == written(CASES)


def test_shading_is_no_picture():
    bands = [filled(45, y, 300, 16, b".9 .9 .9") for y in (696, 664)]
    assert lines_of(*bands, placed(*cells(CASES, [50, 150, 250]))) == written(CASES)


def test_prose_beside_a_table_stays_out_of_it():
    prose = [(f"{PROSE} {number}", 20, 716 - 16 * number) for number in range(6)]
    found = lines_of(placed(*prose, *cells(CASES, [340, 430, 510])))
    assert found == [*(text for text, _, _ in prose), *written(CASES)]


@pytest.mark.parametrize("markers", [("1.", "2."), ("2", "2.1")])
def test_a_list_is_no_table(markers):
    found = lines_of(placed(*cells(zip(markers, ("One", "Two"), strict=True), [50, 90])))
    assert [line.split() for line in found] == [[markers[0], "One"], [markers[1], "Two"]]


def test_a_drawn_tick_in_a_cell_is_not_lost_in_silence():
    tick = line((170, 656), (173, 651), (179, 661))
    note, *rows = lines_of(
        grid([45, 145, 245, 345], range(712, 647, -16)), tick, placed(*cells(CASES, [50, 150, 250]))
    )
    assert (note, rows) == (
        "[Some cells of this table hold drawn symbols: see them with show]",
        written(CASES),
    )


def test_a_narrow_column_of_prose_does_not_label_a_numbered_list():
    prose = [(f"detail of report {letter}", 50, 700 - 16 * n) for n, letter in enumerate("abc")]
    rows = [["1308.01", "Scope"], ["1308.02", "Definitions"], ["1308.03", "Codes"]]
    assert lines_of(placed(*prose, *cells(rows, [200, 260]))) == [
        *(text for text, _, _ in prose),
        *written(rows),
    ]


def test_rows_of_words_before_the_first_figure_are_no_header():
    rows = [
        ["Part", "Page"],
        ["Notices", "front"],
        ["Preface", "back"],
        ["Authors", "none"],
        ["Basics", "1"],
        ["Roles", "7"],
    ]
    assert lines_of(placed(*cells(rows, [50, 300]))) == written(rows)


def test_a_figure_between_two_columns_is_called_unsure():
    rows = [
        ["Item", "Debit", "Credit"],
        ["Rent", "100", "200"],
        ["Fee", "300", "400"],
        ["Tax", "1,234,567.00", ""],
        ["Net", "5", "6"],
    ]
    first, *rest = lines_of(placed(*cells(rows, [50, 150, 195])))
    assert first == "[The columns of this table are unsure: check them with show]"
    assert len(rest) == 5


@pytest.mark.parametrize(
    "content",
    [
        placed(("Net total", 50, 700))
        + b" 1 0 0 1 .3 0 cm "
        + placed(*[("x", 9, 9)] * 6, ("Net total", 50, 700)),
        b"BT /F 11 Tf 50 700 Td [(N) 700 (Ne) 540 (et) 260 (t total)] TJ ET " + placed(("x", 9, 9)),
    ],
    ids=["line", "letters"],
)
def test_overprinted_bold_is_read_once(content):
    assert lines_of(content) == ["Net total", "x"]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.lists(
        st.lists(st.integers(0, 99_999).map(str) | st.just(""), min_size=4, max_size=4).filter(any),
        min_size=2,
        max_size=8,
    ),
    st.booleans(),
)
def test_every_value_stands_under_its_own_heading(values, is_ruled):
    rows = [
        ["Name", "North", "East", "South", "West"],
        *([f"Row {'ABCDEFGH'[n]}", *row] for n, row in enumerate(values)),
    ]
    rules = grid(range(45, 446, 80), range(712, 711 - 16 * len(rows), -16)) if is_ruled else b""
    assert lines_of(rules, placed(*cells(rows, range(50, 450, 80)))) == written(rows)


@pytest.mark.parametrize("seed", range(10))
def test_no_layout_loses_or_invents_a_word(seed):
    chance = random.Random(seed)
    for _ in range(20):
        places = sorted({(chance.randrange(12), chance.randrange(8)) for _ in range(chance.randrange(2, 60))})
        words = [
            (
                chance.choice(["w%d", "W%d", "%d"]) % (100 + n),
                40 + 45 * x + chance.choice([0, 0, 9]),
                700 - 14 * y,
            )
            for n, (y, x) in enumerate(places)
        ]
        if chance.random() < 0.3:
            chance.shuffle(words)
        xs, ys = (sorted(chance.sample(each, 4)) for each in (range(37, 400, 45), range(529, 720, 14)))
        drawn = [
            grid(xs, ys),
            line((xs[0], ys[1]), (400, ys[1])),
            frame(xs[1], ys[0], 90, 28),
            image(xs[2], ys[2], 40, 40, "ff0000"),
        ]
        text = " ".join(lines_of(*chance.sample(drawn, chance.randrange(4)), placed(*words)))
        assert {word for word in text.split() if word[-3:].isdigit()} == {word for word, _, _ in words}
