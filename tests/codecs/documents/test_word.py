import pytest

from gateway_codecs import Document
from gateway_codecs.documents import extract
from tests.documents import WORD, docx, relations, run, word_package


def text_of(body, **parts):
    members = {
        f"word/{kind}.xml": f"<w:{root} {WORD}>{xml}</w:{root}>" for kind, (root, xml) in parts.items()
    }
    members["word/_rels/document.xml.rels"] = relations(*((kind, f"{kind}.xml") for kind in parts))
    (text,) = extract(word_package(body, members)).parts
    return text


def field(settings):
    start = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar></w:r>'
    return start + '<w:r><w:instrText>FORM</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def test_text_is_not_escaped():
    assert extract(docx(["a_b * <c> [d]", "日本 שלום"])) == Document(("a_b * <c> [d]\n\n日本 שלום",))


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (f"{run('one ')}<w:r><w:rPr><w:b/></w:rPr><w:t>phrase</w:t></w:r>", "one phrase"),
        ("<w:r><w:rPr><w:strike/></w:rPr><w:t>void</w:t></w:r>", "~~void~~"),
        (f'{run("10")}<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>-6</w:t></w:r>', "10⁻⁶"),
        (f'<w:pPr><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:pPr>{run("12")}', "12"),
        (f'{run("5 ")}<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>{run("g")}', "5 μg"),
        (f"{run('10')}<w:r><w:noBreakHyphen/></w:r>{run('20')}", "10-20"),
        (field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'), "☒"),
        (field('<w:checkBox><w:default w:val="0"/></w:checkBox>'), "☐"),
        (
            field(
                '<w:ddList><w:result w:val="1"/><w:listEntry w:val="A"/><w:listEntry w:val="B"/></w:ddList>'
            ),
            "B",
        ),
        (f"<w:sdt><w:sdtContent>{run('filled in')}</w:sdtContent></w:sdt>", "filled in"),
        (
            f"<w:r><w:ruby><w:rt>{run('にほん')}</w:rt><w:rubyBase>{run('日本')}</w:rubyBase></w:ruby></w:r>",
            "日本(にほん)",
        ),
        (
            f"{run('so ')}<m:oMath><m:f><m:num>{math('a')}</m:num><m:den>{math('b')}</m:den></m:f></m:oMath>",
            r"so $\frac{a}{b}$",
        ),
    ],
)
def test_no_value_changes(runs, expected):
    assert text_of(f"<w:p>{runs}</w:p>") == expected


def test_comments_notes_headers_and_footers():
    marks = '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:commentReference w:id="0"/></w:r>'
    text = text_of(
        f"<w:p>{run('Body')}{marks}</w:p>",
        comments=("comments", f'<w:comment w:id="0" w:author="Bo"><w:p>{run("a < b")}</w:p></w:comment>'),
        footnotes=("footnotes", f'<w:footnote w:id="2"><w:p>{run("Source")}</w:p></w:footnote>'),
        header=("hdr", f"<w:p>{run('Draft')}</w:p>"),
        footer=("ftr", f"<w:p>{run('Acme')}</w:p>"),
    )
    assert text == "[Header: Draft]\n\nBody[^1] [Comment by Bo: a < b]\n\n[^1]: Source\n\n[Footer: Acme]"


@pytest.mark.parametrize(
    ("words", "quoted"),
    [("capped at", "capped at"), ("It is " + "very " * 20 + "low", "It is very very … very very very low")],
)
def test_a_comment_quotes_its_passage_and_follows_the_paragraph(words, quoted):
    passage = f'<w:commentRangeStart w:id="0"/>{run(words)}<w:commentRangeEnd w:id="0"/>'
    rest = f'<w:del w:author="Bo"><w:r><w:delText> twice</w:delText></w:r></w:del>{run(" the fee.")}'
    text = text_of(
        f'<w:p>{run("1. ")}{passage}<w:r><w:commentReference w:id="0"/></w:r>{rest}</w:p>',
        comments=("comments", f'<w:comment w:id="0" w:author="Bo"><w:p>{run("Too much")}</w:p></w:comment>'),
    )
    assert text == f'1. {words} [Deleted by Bo: twice] the fee. [Comment on "{quoted}" by Bo: Too much]'


def test_a_raised_number_outside_the_body():
    raised = '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>9</w:t></w:r>'
    assert text_of("<w:p/>", header=("hdr", f"<w:p>{run('10')}{raised}</w:p>")) == "[Header: 10⁹]"


def test_a_table_keeps_its_rows():
    def cell(*lines, settings=""):
        return f"<w:tc><w:tcPr>{settings}</w:tcPr>{''.join(f'<w:p>{run(x)}</w:p>' for x in lines)}</w:tc>"

    first = cell("a", settings='<w:vMerge w:val="restart"/>') + cell("b|c", "d")
    second = cell("", settings="<w:vMerge/>") + cell("e")
    table = f"<w:tbl><w:tr>{first}</w:tr><w:tr>{second}</w:tr></w:tbl>"
    assert text_of(table) == "| a | b\\|c<br>d |\n| [merged: a] | e |"


@pytest.mark.parametrize(
    ("format", "pattern", "expected"),
    [("decimal", "%1.%2", "4.4"), ("lowerLetter", "%2.", "d."), ("upperRoman", "%2.", "IV.")],
)
def test_clauses_keep_the_numbers_that_their_styles_give(format, pattern, expected):
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="4"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (kind, text) in enumerate([("decimal", "%1."), (format, pattern)])
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="L{n}"><w:pPr>'
        f'<w:numPr><w:ilvl w:val="{n}"/><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        for n in (0, 1)
    )
    body = "".join(f'<w:p><w:pPr><w:pStyle w:val="L{n}"/></w:pPr>{run("Terms")}</w:p>' for n in (0, 1))
    text = text_of(body, numbering=("numbering", numbering), styles=("styles", styles))
    assert text == f"4. Terms\n  {expected} Terms"


@pytest.mark.parametrize(
    ("style", "direct", "expected"),
    [
        ("Up", "", "10⁶"),
        ("Heir", "<w:b/>", "10⁶"),
        ("Up", '<w:b/><w:vertAlign w:val="baseline"/>', "106"),
        ("Level", "", "106"),
        ("Up", '<w:rFonts></w:rFonts><w:vertAlign w:val="baseline"/>', "106"),
        ("Font", '<w:rPrChange w:id="1"><w:rPr><w:rStyle w:val="Up"/></w:rPr></w:rPrChange>', "106"),
        (
            "Font",
            '<w:rPrChange w:id="1"><w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:rPrChange>',
            "106",
        ),
        ("Up", '<w:rPrChange w:id="1"><w:rPr><w:vertAlign w:val="baseline"/></w:rPr></w:rPrChange>', "10⁶"),
        ("Font", "", "106"),
    ],
)
def test_a_style_raises_a_number(style, direct, expected):
    styles = "".join(
        f'<w:style w:type="character" w:styleId="{name}"><w:basedOn w:val="{parent}"/>{settings}</w:style>'
        for name, parent, settings in [
            ("Heir", "Up", ""),
            ("Up", "Font", '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'),
            ("Level", "Up", '<w:rPr><w:vertAlign w:val="baseline"/></w:rPr>'),
            ("Font", "None", ""),
        ]
    )
    line = f'<w:p>{run("10")}<w:r><w:rPr><w:rStyle w:val="{style}"/>{direct}</w:rPr><w:t>6</w:t></w:r></w:p>'
    text = text_of(line, styles=("styles", styles), header=("hdr", line))
    assert text == f"[Header: {expected}]\n\n{expected}"


@pytest.mark.parametrize("prefix", ["ns0", ""])
def test_the_prefix_of_its_tags_does_not_matter(prefix):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    runs = (
        "<w:r><w:t>10</w:t></w:r><w:r><w:rPr><w:vertAlign x:val='superscript'/></w:rPr><w:t>6</w:t></w:r>"
        "<w:r><w:sym x:char='F06D' x:font='Symbol'/></w:r>"
    )
    xml = f"<w:document xmlns:w='{space}' xmlns:x='{space}'><w:body><w:p>{runs}</w:p></w:body></w:document>"
    xml = xml.replace("xmlns:w", f"xmlns:{prefix}".rstrip(":")).replace("w:", f"{prefix}:".lstrip(":"))
    assert extract(word_package("", {"word/document.xml": xml})).parts == ("10⁶μ",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_part_with_a_byte_order_mark(encoding):
    body = f"<w:p>{run('é')}<w:r><w:noBreakHyphen/></w:r></w:p>"
    xml = f'<?xml version="1.0"?>\r\n<w:document {WORD}><w:body>{body}</w:body></w:document>'
    assert extract(word_package("", {"word/document.xml": xml.encode(encoding)})).parts == ("é-",)


def test_text_that_a_program_pasted_in_without_escaping_it():
    assert text_of("<w:p><w:r><w:t>R&D &amp; caf&eacute;\x0c&#11;&lt;1</w:t></w:r></w:p>") == "R&D & café <1"
