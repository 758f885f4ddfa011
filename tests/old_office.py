"""The least that makes a doc, an xls, an xlsb or a ppt, after [MS-CFB] and each one's specification."""

from hashlib import md5
from itertools import accumulate
from struct import pack, pack_into

from tests.documents import relations, zipped

_END, _FREE, _TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD
DELETED, RAISED = b"\x00\x08\x01", b"\x48\x2a\x01"


def compound(streams):
    """Up to three streams, each padded so that it needs no mini stream."""

    def entry(name, kind, right, child, start, size):
        named = name.encode("utf-16-le").ljust(64, b"\0") + pack("<H", 2 * len(name) + 2)
        return named + pack("<BBIII36xIQ", kind, 1, _FREE, right, child, start, size)

    table, entries, sectors = [_TABLE, _END], [entry("Root Entry", 5, _FREE, 1, _END, 0)], b""
    for number, name in enumerate(sorted(streams, key=len), 1):
        content = streams[name].ljust(4096, b"\0")
        entries.append(
            entry(name, 2, number + 1 if number < len(streams) else _FREE, _FREE, len(table), 4096)
        )
        table += [*range(len(table) + 1, len(table) + 8), _END]
        sectors += content
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + pack("<16x5H10x", 0x3E, 3, 0xFFFE, 9, 6)
    header += pack("<9I", 1, 1, 0, 4096, _END, 0, _END, 0, 0)
    allocation = pack(f"<{len(table)}I", *table).ljust(512, b"\xff")
    return header.ljust(512, b"\xff") + allocation + b"".join(entries).ljust(512, b"\0") + sectors


def art(kind, body=b"", instance=0, version=0):
    """A record of a drawing or a ppt. Version 15 makes it a container."""
    return pack("<HHI", instance << 4 | version, kind, len(body)) + body


def picture_store(*pictures):
    blips = (art(0xF01E, md5(each).digest() + b"\xff" + each, 0x6E0) for each in pictures)
    return art(0xF000, b"".join(art(0xF007, bytes(36) + blip) for blip in blips), version=15)


def art_shape(id, picture=0, description="", more=b""):
    words = description.encode("utf-16-le")
    properties = art(0xF00B, pack("<HIHI", 0x4104, picture, 0x8381, len(words)) + words, 2)
    return art(0xF004, art(0xF00A, pack("<II", id, 0)) + properties + more, version=15)


def art_drawing(*shapes, rules=b""):
    return art(0xF002, art(0xF003, b"".join(shapes), version=15) + rules, version=15)


def doc(plain, marked, flags=0, mark=DELETED, encoding="utf-16-le", structures=(), data=b"", version=0xC1):
    """One paragraph, of which the second part has a property. `structures` go by their header field."""
    main, text = bytearray(4096), f"{plain}{marked}\r".encode(encoding)
    width = len("a".encode(encoding))
    cut, end, count = 1024 + len(plain.encode(encoding)), 1024 + len(text), len(text) // width
    pack_into("<HH6xH", main, 0, 0xA5EC, version, flags)
    for at, size in ((0x20, 14), (0x3E, 22), (0x98, 93)):
        pack_into("<H", main, at, size)
    pack_into("<I", main, 0x4C, count)
    main[1024:end] = text
    pack_into("<4I3B", main, 2048, 1024, cut, end - width, end, 0, 240, 0)
    main[2528 : 2529 + len(mark)], main[2559] = bytes([len(mark)]) + mark, 3
    start, table = 1024 if width == 2 else 1 << 30 | 2048, b""
    formatting, pieces = pack("<3I", 1024, end, 4), pack("<B3IHIH", 2, 16, 0, count, 0, start, 0)
    for at, content in {0xFA: formatting, 0x1A2: pieces, **dict(structures)}.items():
        pack_into("<II", main, at, len(table), len(content))
        table += content
    return compound({"WordDocument": bytes(main), "0Table": table} | ({"Data": data} if data else {}))


def xls_record(kind, body=b""):
    return pack("<HH", kind, len(body)) + body


def _runs(pieces, font):
    """Every other piece is in that font."""
    starts = accumulate(map(len, pieces), initial=0)
    return b"".join(
        pack("<HH", start, font * (n % 2)) for n, start in zip(range(len(pieces)), starts, strict=False)
    )


def _string_records(strings, room):
    """Each record has `room` characters, in one byte each wherever they can be."""
    records, left = [pack("<II", len(strings), len(strings))], room
    for pieces in strings:
        text, head = "".join(pieces), True
        while text:
            if not left:
                records, left = [*records, b""], room
            part, text = text[:left], text[left:]
            is_wide = max(part) > "\xff"
            start = pack("<HBH", len(part + text), 8 | is_wide, len(pieces)) if head else bytes([is_wide])
            records[-1] += start + part.encode("utf-16-le" if is_wide else "latin-1")
            left, head = left - len(part), False
        records[-1] += _runs(pieces, 5)
    return records


def xls(
    numbers,
    hidden_row,
    is_locked=False,
    strings=(),
    room=1000,
    *,
    shared=b"",
    own=b"",
    name="Workbook",
    version=0x600,
):
    """A column of numbers on a sheet named Old, then one of strings, whose every other piece is raised.

    `shared` and `own` are more records, of the workbook and of the sheet.
    """
    record = xls_record

    def begin(kind):
        return record(0x809, pack("<HH12x", version, kind))

    def book(start):
        password = record(0x2F, pack("<3H", 1, 1, 1) + bytes(48)) * is_locked
        fonts = b"".join(record(0x31, pack("<8xH4xBB", n == 4, 1, 0) + b"F") for n in range(5))
        table = b"".join(
            record(0x3C if n else 0xFC, body) for n, body in enumerate(_string_records(strings, room))
        )
        return (
            begin(5)
            + password
            + fonts
            + shared
            + table
            + record(0x85, pack("<IHB", start, 0, 3) + (b"\0Old" if version == 0x600 else b"Old"))
            + record(0x0A)
        )

    cells = b"".join(record(0x203, pack("<3Hd", row, 0, 0, number)) for row, number in enumerate(numbers))
    cells += b"".join(record(0xFD, pack("<3HI", n, 1, 0, n)) for n in range(len(strings)))
    sheet = begin(0x10) + record(0x208, pack("<H10xI", hidden_row - 1, 0x20)) + cells + own + record(0x0A)
    return compound({name: book(len(book(0))) + sheet})


def xlsb(pieces, number=None):
    """One string on a sheet named New. Its every other piece is raised. `number` adds a percentage."""

    def record(kind, body=b""):
        return b"".join(bytes([n] if n < 128 else [n % 128 + 128, n >> 7]) for n in (kind, len(body))) + body

    def wide(text):
        return pack("<I", len(text)) + text.encode("utf-16-le")

    string = b"\1" + wide("".join(pieces)) + pack("<I", len(pieces)) + _runs(pieces, 1)
    cells = record(0, bytes(17)) + record(7, bytes(12))
    cells += b"" if number is None else record(5, pack("<IId", 1, 1, number))
    styles = record(0x269, pack("<I", 2)) + record(47, bytes(16)) + record(47, pack("<HH12x", 0, 9))
    book = record(0x9C, bytes(8) + wide("r1") + wide("New")) + record(0x90) + record(0x9D) + record(0x84)
    fonts = record(43, bytes(25)) + record(43, pack("<6xH17x", 1))
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": relations(("officeDocument", "xl/workbook.bin")),
            "xl/workbook.bin": book,
            "xl/_rels/workbook.bin.rels": relations(("worksheet", "worksheets/1.bin")),
            "xl/worksheets/1.bin": record(0x94, bytes(16)) + record(0x91) + cells + record(0x92),
            "xl/sharedStrings.bin": record(0x9F, pack("<II", 1, 1)) + record(19, string),
            "xl/styles.bin": fonts + styles,
        }
    )


def ppt(slides, drawings=(), store=b""):
    """A title for each slide, and for the first ones a drawing."""
    texts = b"".join(
        art(1011, pack("<5I", 2 + n, 0, 1, 256 + n, 0))
        + art(3999, pack("<I", 0))
        + art(4000, text.encode("utf-16-le"))
        for n, text in enumerate(slides)
    )
    objects = [art(1000, art(1035, store, version=15) + art(4080, texts, version=15), version=15)]
    objects += (
        art(1006, art(1036, b"".join(drawings[n : n + 1]), version=15), version=15)
        for n in range(len(slides))
    )
    *places, end = accumulate(map(len, objects), initial=0)
    directory = art(6002, pack(f"<{1 + len(places)}I", len(places) << 20 | 1, *places))
    edit = art(4085, pack("<8x3I8x", 0, end, 1))
    user = art(4086, pack("<3I", 20, 0xE391C05F, end + len(directory)) + bytes(12))
    return compound({"PowerPoint Document": b"".join(objects) + directory + edit, "Current User": user})
