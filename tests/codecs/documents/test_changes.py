"""Tracked changes."""

from struct import pack

import pytest

from gateway_codecs.documents import extract
from tests.documents import opendocument, run, word_package
from tests.old_office import DELETED, doc

REDLINE = "Pay in [Deleted by Åsa: 90 long][Inserted by Bo: 30] days"


def change(kind, content, author="Bo"):
    content = (
        content.replace("w:t ", "w:delText ").replace("w:t>", "w:delText>") if kind == "del" else content
    )
    return f'<w:{kind} w:author="{author}">{content}</w:{kind}>'


def code(kind, text=""):
    instruction = f"<w:r><w:delInstrText>{text}</w:delInstrText></w:r>" if text else ""
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>{instruction}'


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (
            run("Pay in ")
            + change("del", run("9") + run("0 "), "Åsa")
            + change("del", run("long"), "Åsa")
            + change("ins", run("30 "))
            + run("days"),
            REDLINE,
        ),
        (change("ins", run("a")) + change("ins", run("b"), "Cy"), "[Inserted by Bo: a][Inserted by Cy: b]"),
        (change("ins", change("del", run("a"), "Cy")), "[Deleted by Cy: a]"),
        (
            change("moveFrom", run("a")) + change("moveTo", run("a")),
            "[Moved away by Bo: a][Moved here by Bo: a]",
        ),
        (run("a") + change("ins", run(" ")) + run("b"), "a b"),
        (
            change("del", code("begin", "REF x") + code("separate") + run("4.1") + code("end")),
            "[Deleted by Bo: 4.1]",
        ),
        (change("del", "<m:oMath><m:r><m:t>x</m:t></m:r></m:oMath>"), "[Deleted by Bo: $x$]"),
        (f'<w:pPr><w:rPr><w:ins w:author="Bo"/></w:rPr></w:pPr>{run("settled")}', "settled"),
    ],
)
def test_docx(runs, expected):
    assert extract(word_package(f"<w:p>{runs}</w:p>")).parts == (expected,)


def test_a_deleted_row():
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in "ab")
    table = f'<w:tbl><w:tr><w:trPr><w:del w:author="Bo"/></w:trPr>{cells}</w:tr><w:tr>{cells}</w:tr></w:tbl>'
    assert extract(word_package(table)).parts == ("| [Deleted by Bo: a] | [Deleted by Bo: b] |\n| a | b |",)


def test_odt():
    def region(id, kind, author, content=""):
        info = f"<office:change-info><dc:creator>{author}</dc:creator></office:change-info>"
        return (
            f'<text:changed-region text:id="{id}">'
            f"<text:{kind}>{info}{content}</text:{kind}></text:changed-region>"
        )

    regions = region("d", "deletion", "Åsa", "<text:p>90 long</text:p>") + region("i", "insertion", "Bo")
    inserted = (
        '<text:change-start text:change-id="i"/>3'
        '<text:span>0</text:span><text:change-end text:change-id="i"/>'
    )
    body = f'<text:p>Pay in <text:change text:change-id="d"/>{inserted} days</text:p>'
    file = opendocument("text", f"<text:tracked-changes>{regions}</text:tracked-changes>{body}")
    assert extract(file).parts == (REDLINE,)


def test_rtf():
    authors = rb"{\*\revtbl {Unknown;}{\'c5sa;}{Bo;}}"
    body = rb"Pay in {\deleted\revauthdel1 90 \b long}\revised\revauth2 30\plain  days"
    assert extract(rb"{\rtf1\ansi" + authors + body + rb"\par}").parts == (REDLINE,)


def test_a_change_in_rtf_ends_with_each_paragraph_and_spares_a_fields_code():
    link = rb'{\field{\*\fldinst HYPERLINK "http://a.test/"}{\fldrslt b}}'
    file = rb"{\rtf1\ansi{\revised a\par " + link + rb"}\par}"
    assert extract(file).parts == ("[Inserted: a]\n\n[[Inserted: b]](http://a.test/)",)


@pytest.mark.parametrize(
    ("mark", "text", "expected"),
    [
        (DELETED + b"\x63\x48\1\0", "90", "[Deleted by Åsa: 90]"),
        (b"\x01\x08\x81\x04\x48\0\0", "7", "[Inserted by Bo: 7]"),
        (DELETED, '\x13 HYPERLINK "http://a.test/" \x14here\x15', "[[Deleted: here]](http://a.test/)"),
    ],
)
@pytest.mark.parametrize(("before", "encoding"), [("Срок 🎨: ", "utf-16-le"), ("Café: ", "cp1252")])
def test_doc(mark, text, expected, before, encoding):
    names = b"".join(pack("<H", len(name)) + name.encode("utf-16-le") for name in ("Bo", "Åsa"))
    file = doc(
        before, text, mark=mark, encoding=encoding, structures={0x232: pack("<3H", 0xFFFF, 2, 0) + names}
    )
    assert extract(file).parts == (before + expected,)
