import pytest

from gateway_codecs import Damaged, Document
from gateway_codecs.documents import extract
from gateway_codecs.types import Heading
from tests.documents import SLIDE, pptx, presentation, relations, shape, slide


def test_every_slide_has_its_mark_even_an_empty_one():
    assert extract(pptx(["a\nb", "", "c"])) == Document(
        ("[Slide 1]\na\nb", "[Slide 2]", "[Slide 3]\nc"), "slide"
    )


def test_notes_comments_exponents_and_a_hidden_slide():
    power = shape("10").replace("</a:p>", '<a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r></a:p>')
    members = {
        "ppt/slides/_rels/slide1.xml.rels": relations(
            ("notesSlide", "../notesSlides/n.xml"), ("comments", "../comments/c.xml")
        ),
        "ppt/notesSlides/n.xml": slide(shape("Smile", "body"), "notes"),
        "ppt/comments/c.xml": f'<p:cmLst {SLIDE}><p:cm authorId="0"><p:text>Why?</p:text></p:cm></p:cmLst>',
        "ppt/commentAuthors.xml": f'<p:cmAuthorLst {SLIDE}><p:cmAuthor id="0" name="Bo"/></p:cmAuthorLst>',
    }
    file = presentation([slide(shape("Plan", "title")), slide(power, attributes='show="0"')], members)
    assert extract(file).parts == (
        "[Slide 1]\n## Plan\n[Speaker notes: Smile]\n[Comment by Bo: Why?]",
        "[Slide 2] [Hidden]\n10⁶",
    )


def test_a_broken_slide_is_not_passed_over():
    with pytest.raises(Damaged):
        extract(presentation([slide(shape("a")), slide(shape("b"))[:-60]]))


def test_only_what_is_raised_is_written_so_and_in_the_notes_too():
    up = '<a:rPr baseline="30000"/>'
    runs = f"<a:r>{up}<a:t>6</a:t></a:r><a:br>{up}</a:br><a:r><a:t>25</a:t></a:r></a:p>"
    members = {
        "ppt/slides/_rels/slide1.xml.rels": relations(("notesSlide", "../notesSlides/n.xml")),
        "ppt/notesSlides/n.xml": slide(shape("2", "body").replace("</a:p>", runs), "notes"),
    }
    file = presentation([slide(shape("10").replace("</a:p>", runs))], members)
    assert extract(file).parts == ("[Slide 1]\n10⁶\n25\n[Speaker notes: 2⁶\n25]",)


def test_titles_make_the_outline():
    slides = [
        slide(shape("x") + shape("Plan\n2027", "title")),
        slide(shape("y")),
        slide(shape("End", "ctrTitle")),
    ]
    assert extract(presentation(slides)).outline == (Heading("Plan 2027", 1), Heading("End", 3))
