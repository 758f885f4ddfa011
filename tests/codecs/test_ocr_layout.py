"""Reading order, from where lines lie."""

import random

from gateway_codecs.ocr.layout import Line, arrange


def column(left, top, texts, pitch=12):
    return [
        Line(text, left, left + 5 * len(text), top + pitch * n, 10) for n, text in enumerate(texts) if text
    ]


def prose(name, count):
    return [f"{name} goes on in line {number}" for number in range(count)]


def test_columns_between_a_heading_and_a_table():
    lines = column(0, 0, ["A heading that is as wide as all of the three columns that are below it"])
    for place, name in enumerate("abc"):
        lines += column(120 * place, 20, prose(name, 5))
    for left, cells in ((0, ["Item", "Tea", "Rice"]), (170, ["In", "", "40"]), (300, ["Out", "7", "12"])):
        lines += column(left, 100, cells)
    assert arrange(lines).split("\n\n") == [
        lines[0].text,
        *("\n".join(prose(name, 5)) for name in "abc"),
        "| Item | In | Out |\n| Tea |  | 7 |\n| Rice | 40 | 12 |",
    ]


def test_a_sidebar_is_kept_apart():
    menu = ["Home", "Orders", "Reports", "Help"]
    lines = column(0, 4, menu, pitch=17) + column(80, 0, prose("it", 6))
    assert arrange(lines) == "\n".join([*menu, "", *prose("it", 6)])


def test_labels_keep_their_values():
    labels, values = ["Name", "City", "Role"], ["Head of the support team", "Somewhere by the sea", "Admin"]
    assert arrange(column(0, 0, labels) + column(90, 1, values)).splitlines() == [
        f"{label}  {value}" for label, value in zip(labels, values, strict=True)
    ]


def test_prices_stay_with_their_items_where_a_photos_rows_fan_out():
    lines = []
    for row in range(12):
        slope = (row - 6) / 150
        lines.append(Line(f"the item of row {row}", 0, 100, 12 * row, 10, slope))
        lines.append(Line(f"{row}.50", 290, 310, 12 * row + 250 * slope, 10, slope))
    assert arrange(lines).splitlines() == [f"the item of row {row}  {row}.50" for row in range(12)]


def test_every_line_is_given_once_wherever_it_lies():
    for seed in range(200):
        chance, lines = random.Random(seed), []
        for number in range(chance.randrange(40)):
            left, name = chance.choice([0, 150, chance.uniform(0, 300)]), f"word{number}"
            place = left, left + chance.uniform(3, 140), chance.uniform(0, 200), chance.uniform(4, 20)
            lines.append(Line(name, *place, chance.uniform(-0.1, 0.1)))
        assert sorted(arrange(lines).replace("|", " ").split()) == sorted(line.text for line in lines)


def test_a_line_that_was_found_across_a_gutter_is_parted_there_only():
    left, right = column(0, 0, prose("a", 5)), column(110, 0, prose("b", 5))
    halves = Line("a goes on", 0, 40, 0, 10), Line("in line 0", 50, 95, 0, 10, continues=True)
    lines = [*halves, right[0]._replace(continues=True), *left[1:], *right[1:]]
    assert arrange(lines) == "\n".join([*prose("a", 5), "", *prose("b", 5)])
