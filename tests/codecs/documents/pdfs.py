"""Pieces of PDF pages, for `drawn_pdf`."""

import io

from PIL import Image

from gateway_codecs.documents import extract
from tests.documents import drawn_pdf, text_operators

PROSE = "The quick brown fox jumps over the lazy dog and runs on"


def text_of(file):
    return extract(file).parts[0].removeprefix("[Page 1]\n")


def lines_of(*contents, **entries):
    """The text of one page that draws all of these."""
    return text_of(drawn_pdf([b" ".join(contents)], **entries)).splitlines()


def placed(*cells):
    return b" ".join(text_operators(text, x, y) for text, x, y in cells)


def cells(rows, xs, top=700, step=16):
    """For `placed`, row by row."""
    return [
        (text, x, top - step * number)
        for number, row in enumerate(rows)
        for text, x in zip(row, xs, strict=True)
        if text
    ]


def upwards(text, x, y):
    return b"q 0 1 -1 0 %d %d cm %s Q" % (x, y, text_operators(text, 0, 0))


def line(*points):
    first, *rest = points
    return b"%d %d m " % first + b"".join(b"%d %d l " % point for point in rest) + b"S"


def grid(xs, ys):
    across = [line((xs[0], y), (xs[-1], y)) for y in ys]
    return b" ".join(across + [line((x, ys[0]), (x, ys[-1])) for x in xs])


def filled(x, y, width, height, colour=b"0 0 1"):
    return b"q %s rg %d %d %d %d re f Q" % (colour, x, y, width, height)


def frame(x, y, width, height):
    return b"%d %d %d %d re S" % (x, y, width, height)


def image(x, y, width, height, *colours):
    """One row of pixels, each a colour in hexadecimal."""
    pixels = b"BI /W %d /H 1 /CS /RGB /BPC 8 /F /AHx ID %s> EI" % (len(colours), "".join(colours).encode())
    return b"q %d 0 0 %d %d %d cm %s Q" % (width, height, x, y, pixels)


def annotated(content, *annotations, objects=(), is_form=False):
    """One page. `objects` are numbered from 3, and the annotations follow."""
    first = 3 + len(objects)
    references = b" ".join(b"%d 0 R" % (first + number) for number in range(len(annotations)))
    catalog = b"/AcroForm<</Fields[%s]>>" % references if is_form else b""
    return drawn_pdf([content], [*objects, *annotations], page=b"/Annots[%s]" % references, catalog=catalog)


def pixels(picture):
    return Image.open(io.BytesIO(picture.data)).convert("RGB")
