import pytest

from gateway_codecs import Damaged, Locked
from gateway_codecs.documents import extract
from tests.documents import epub


def test_chapters_come_in_the_order_of_the_spine():
    assert extract(epub({"z": "<h1>One</h1>", "a": "<p>10<sup>6</sup></p>"})).parts == ("# One\n\n10⁶",)


def test_a_missing_chapter_is_not_passed_over():
    with pytest.raises(Damaged):
        extract(epub({"a": "<p>One</p>", "b": "<p>Two</p>"}, {"book/b.xhtml": ""}))


def test_encrypted_chapters():
    with pytest.raises(Locked):
        extract(epub({"a": "x"}, {"META-INF/encryption.xml": '<CipherReference URI="book/a.xhtml"/>'}))


@pytest.mark.parametrize("markup", ["&nbsp;", "<br>", "<script/><br>"])
def test_a_chapter_that_is_only_html(markup):
    [text] = extract(epub({"a": f"<p>é{markup}10<sup>6</sup> &amp; more</p>"})).parts
    assert text.split() == ["é", "10⁶", "&", "more"]
