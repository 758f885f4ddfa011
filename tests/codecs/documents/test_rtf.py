import pytest

from gateway_codecs.documents import extract


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (rb"\ansicpg1251 \'c4\'e0 \u26085? \{", "Да 日 {"),
        ("Gaë 日本 🎨".encode(), "Gaë 日本 🎨"),
        (b"Ga\xeb", "Gaë"),
        (rb"10{\super\fs16 6}", "10⁶"),
        (rb"{\deleted 90}30 C:\\deleted", r"[Deleted: 90]30 C:\deleted"),
        (rb"10{\super 6}7 {\super 2\nosupersub 3}", "10⁶7 ²3"),
        (rb"{\strike 90}", "~~90~~"),
        (rb"{\header Draft}{\headerf Draft}Body", "Body\n\n[Header: Draft]"),
        (rb"Body{\*\annotation Why?}", "Body[^1]\n\n[^1]: Comment: Why?"),
        (rb"{\*\blob\bin2 {{}Body", "Body"),
    ],
)
def test_what_is_read(body, expected):
    assert extract(rb"{\rtf1\ansi " + body + b"\\par}\r\n\0").parts == (expected,)


def test_a_table_within_a_table_keeps_its_order():
    def inner(first, second):
        cells = rb"\pard\intbl\itap2 %s\nestcell %s\nestcell" % (first, second)
        return cells + rb"{\*\nesttableprops\trowd\cellx9\cellx19\nestrow}{\nonesttables Fallback\par}"

    outer = (
        rb"\pard\intbl Before\par"
        + inner(b"a", b"b")
        + inner(b"c", b"d")
        + rb"\pard\intbl After\cell Next\cell"
    )
    file = rb"{\rtf1\ansi\trowd\cellx50\cellx99" + outer + rb"\row\pard Outside\par}"
    assert extract(file).parts == ("| Before<br>a \\| b \\|<br>c \\| d \\|<br>After | Next |\n\nOutside",)


def test_a_file_that_lacks_only_its_last_brace_is_read_with_a_remark():
    document = extract(rb"{\rtf1\ansi{\b 42\par}")
    assert document.parts == ("42",)
    assert "its end may be missing" in document.remarks[0]
