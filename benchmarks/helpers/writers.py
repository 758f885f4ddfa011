# mypy: disable-error-code="import-not-found, import-untyped"
"""Write a document with the libraries that servers use: `python writers.py FILE`, with JSON on stdin.

The JSON is a list of `files.Section`, or for a workbook the rows of each sheet.
"""

import datetime
import json
import sys
import textwrap
from typing import Any

Sections = list[dict[str, Any]]


def pdf(file: str, sections: Sections) -> None:
    """A page and a bookmark for each section."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(file, invariant=True)
    for number, section in enumerate(sections):
        canvas.bookmarkPage(str(number))
        canvas.addOutlineEntry(section["title"], str(number))
        canvas.setFont("Helvetica-Bold", 14)
        canvas.drawString(60, 790, section["title"])
        canvas.setFont("Helvetica", 10)
        lines = (line for each in section["paragraphs"] for line in (*textwrap.wrap(each, 100), ""))
        for index, line in enumerate(lines):
            canvas.drawString(60, 765 - 13 * index, line)
        for row, cells in enumerate(section["table"]):
            for column, cell in enumerate(cells):
                canvas.drawString(60 + 120 * column, 190 - 14 * row, cell)
        if section["picture"]:
            canvas.drawImage(section["picture"], 60, 210, 240, 135)
        canvas.showPage()
    canvas.save()


def docx(file: str, sections: Sections) -> None:
    from docx import Document

    document = Document()
    for section in sections:
        document.add_heading(section["title"])
        for paragraph in section["paragraphs"]:
            document.add_paragraph(paragraph)
        if rows := section["table"]:
            _fill(document.add_table(len(rows), len(rows[0])), rows)
        if section["picture"]:
            document.add_picture(section["picture"])
    document.save(file)


def pptx(file: str, sections: Sections) -> None:
    """A section's last paragraph becomes the speaker's notes."""
    from pptx import Presentation

    deck = Presentation()
    for section in sections:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = section["title"]
        *bullets, slide.notes_slide.notes_text_frame.text = section["paragraphs"]
        slide.placeholders[1].text = "\n".join(bullets)
        if rows := section["table"]:
            _fill(
                slide.shapes.add_table(len(rows), len(rows[0]), 0, 4_000_000, 9_000_000, 2_000_000).table,
                rows,
            )
        if section["picture"]:
            slide.shapes.add_picture(section["picture"], 0, 4_000_000, 4_000_000)
    deck.save(file)


def _fill(table: Any, rows: list[list[str]]) -> None:
    for row, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text


def xlsx(file: str, sheets: dict[str, list[dict[str, Any]]]) -> None:
    from xlsxwriter import Workbook

    with Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, records in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, list(records[0]))
            for row, record in enumerate(records, 1):
                if "day" in record:
                    record["day"] = datetime.date.fromisoformat(record["day"])
                sheet.write_row(row, 0, list(record.values()))


if __name__ == "__main__":
    write: Any = {"pdf": pdf, "docx": docx, "pptx": pptx, "xlsx": xlsx}[sys.argv[1].rpartition(".")[2]]
    write(sys.argv[1], json.load(sys.stdin))
