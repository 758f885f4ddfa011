"""The figures of a chart in Office Open XML, from the copy of them that the chart keeps."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from . import notation, number_formats
from .package import TRUE, Element, child_attribute, plain_text, whole_number

_Points = dict[int, str]
_DAY_ZERO, _DAYS_TO_1904 = datetime.datetime(1899, 12, 30), 1462
_MAX_REPEATED_POINTS = 50


class _Series(NamedTuple):
    name: str
    labels: _Points
    """Its categories, or its values of x."""
    values: _Points
    sizes: _Points
    cells: str
    """Where in a workbook its values are."""


def text(chart: Element, is_beside_cells: bool = False) -> str:
    """The chart's mark, then a table for the series that share their categories.

    A long series in a workbook is given by its range, since the cells are in the text already.
    """
    title = _title(chart.find("{*}chart/{*}title"))
    axes = [name for each in chart.iterfind(".//{*}plotArea/*/{*}title") if (name := _title(each))]
    lines = notation.chart_heading(title, axes)
    tables: dict[tuple[tuple[int, str], ...], list[_Series]] = {}
    for series in _series(chart):
        is_given_by_range = is_beside_cells and series.cells and len(series.values) > _MAX_REPEATED_POINTS
        if series.values and not is_given_by_range:
            tables.setdefault(tuple(series.labels.items()), []).append(series)
        elif series.cells:
            lines.append(f"{series.name}: the values in {series.cells}")
    corner = "x" if chart.find(".//{*}yVal") is not None else ""
    return "\n".join([*lines, *(row for table in tables.values() for row in _rows(corner, table))])


def _rows(corner: str, table: list[_Series]) -> Iterator[str]:
    columns = [(corner, table[0].labels)] if table[0].labels else []
    for series in table:
        columns.append((series.name, series.values))
        if series.sizes:
            columns.append((f"{series.name} (size)", series.sizes))
    yield notation.row(name for name, _ in columns)
    for index in sorted({index for _, points in columns for index in points}):
        yield notation.row(points.get(index, "") for _, points in columns)


def _series(chart: Element) -> Iterator[_Series]:
    """Each series of the chart.

    Waterfalls and the other kinds of Office 2016 keep their data apart from the series.
    """
    first_day = _DAYS_TO_1904 if child_attribute(chart, "{*}date1904") in TRUE else 0
    data = {each.get("id"): each for each in chart.iterfind("{*}chartData/{*}data")}
    for number, series in enumerate(chart.iter("{*}ser", "{*}series"), 1):
        source = data.get(child_attribute(series, "{*}dataId"), series)
        labels = next(source.iterchildren("{*}cat", "{*}xVal", "{*}strDim"), None)
        values = next(source.iterchildren("{*}val", "{*}yVal", "{*}numDim"), None)
        name = " ".join(each.text or "" for each in series.iterfind("{*}tx//{*}v"))
        yield _Series(
            name or series.findtext("{*}tx//{*}f") or f"Series {number}",
            _points(labels, first_day),
            _points(values, first_day),
            _points(source.find("{*}bubbleSize"), first_day),
            "" if values is None else values.findtext(".//{*}f", ""),
        )


def _points(data: Element | None, first_day: int) -> _Points:
    """The values by index, since a point without one is left out. Categories may have several levels."""
    points: _Points = {}
    if data is None:
        return points
    code = data.findtext(".//{*}formatCode") or child_attribute(data, "{*}lvl", "formatCode")
    is_date, unit = number_formats.is_date(code), number_formats.unit(code)
    is_numeric = bool(code) or data.find(".//{*}numCache") is not None
    for point in data.iter("{*}pt"):
        index, value = whole_number(point.get("idx")), point.findtext("{*}v", point.text or "").strip()
        with suppress(ValueError, OverflowError):
            if is_date:
                moment = _DAY_ZERO + datetime.timedelta(seconds=round((float(value) + first_day) * 86400))
                value = moment.isoformat().removesuffix("T00:00:00")
            elif is_numeric:
                value = (unit.write if unit else number_formats.number)(float(value))
        points[index] = f"{value} / {points[index]}" if index in points else value
    return points


def _title(title: Element | None) -> str:
    return "" if title is None else notation.one_line(plain_text(title) or title.findtext(".//{*}v", ""))
