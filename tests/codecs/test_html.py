import gc
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs import TooLarge, html

PAGES = {
    "<title>A\nB</title><style>p{}</style><script>x()</script><h2>One <b>two</b></h2><p>a\n b<br>c<!--d-->": (
        "[Title: A B]\n\n## One two\n\na b\nc"
    ),
    "<ol start=3><li>a<ul><li>b<li><p>c</ul><li>d</ol>": "3. a\n  - b\n  - c\n4. d",
    "<pre>if a:\n    # b\n\n    c</pre>": "```\nif a:\n    # b\n\n    c\n```",
    "<blockquote>a<br>b</blockquote>c": "> a\n> b\n\nc",
    "10<sup>6</sup> 10<sup>1.5</sup> 2<sup>nd</sup> 10<span style='vertical-align:super'>-3</span>": (
        "10⁶ 10^(1.5) 2nd 10⁻³"
    ),
    "<math><msup><mn>10</mn><mn>6</mn></msup></math> <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>": (
        "10⁶ (1)/(2)"
    ),
    "was <del>5</del> 4&nbsp;&euro; Zu&shy;cker": "was ~~5~~ 4 € Zucker",
    "<base href='https://example.com/a/'>see<a href='b c'> this </a>and <a href='#top'>that</a>": (
        "see [this](https://example.com/a/b%20c) and that"
    ),
    "<a href='https://example.com'>https://example.com</a> <a href='javascript:x()'>go</a>": (
        "https://example.com go"
    ),
    "<a href=/x><h1>News</h1></a>": "# News (/x)",
    "<img src=a.png alt='A chart'><img src=spacer.gif><img src='data:image/png;base64,AAAA'>": (
        "[Picture: A chart][Picture]"
    ),
    "<input type=checkbox checked>a<input type=password value=x><input value=b>": "☒ a b",
    "<table><caption>T</caption><tr><th>a<th>b<tr><td>1|2<td><p>3<p>4</table>": (
        "T\n| a | b |\n| 1\\|2 | 3<br>4 |"
    ),
    "<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>1<td>2<td>3</table>": (
        "| a | b | [merged: b] | c |\n| [merged: a] | 1 | 2 | 3 |"
    ),
    "<table><tr><td>Menu<td><table><tr><td>Tea<td>4</table><tr><td><td>Bye</table>": (
        "Menu\n| Tea | 4 |\n|  | Bye |"
    ),
    "<table><tr><td><td>one<tr><td>two</table>": "one\ntwo",
    "<html><head><script src='a.js'/></head><body>kept</body></html>": "kept",
    "<font><div>" * 2000 + "deep": "deep",
}


@pytest.mark.parametrize(("page", "text"), PAGES.items(), ids=range(len(PAGES)))
def test_text(page, text):
    assert html.read(page.encode()).parts == (text,)


@pytest.mark.parametrize(
    ("head", "charset", "label"),
    [
        ("<meta charset=koi8-r>", "koi8-r", None),
        ('<META http-equiv="Content-Type" content="text/html; charset=KOI8-R">', "koi8-r", "text/html"),
        ("<?xml version='1.0' encoding='koi8-r'?>", "koi8-r", None),
        ("<meta charset=koi8-r>", "cp1251", "text/html; charset=windows-1251"),
        ("<meta charset=koi8-r>", "utf-8", None),
        ("<meta charset=koi8-r>", "utf-16", None),
    ],
)
def test_charsets(head, charset, label):
    document = html.read(f"{head}<p>да".encode(charset), label)
    assert (document.parts, document.remarks) == (("да",), ())


def test_remarks():
    assert html.read("<p>Süd".encode("cp1252")).remarks == ("The text's charset was guessed to be cp1252.",)
    assert "scripts, which were not run" in html.read(b"<div id=app></div><script>x()</script>").remarks[0]


def test_nesting_past_the_limit_is_refused():
    with pytest.raises(TooLarge, match="nested more than 10,000 deep"):
        html.read(b"<div>" * 10_001)


@pytest.mark.parametrize("piece", ["<p>a <a href=b>c</a>", "<table><tr><td>words", "<tr><td rowspan=9999>a"])
def test_time_is_linear(piece, request):
    # A full collection would also walk all that earlier tests left in memory.
    gc.freeze()
    request.addfinalizer(gc.unfreeze)

    def seconds(count):
        start = time.process_time()
        html.read(f"<table>{piece * count}".encode())
        return time.process_time() - start

    assert seconds(8000) < 30 * max(seconds(1000), 0.02)


_TAGS = ["a href=x", "b", "blockquote", "del", "h1", "li", "ol", "p", "pre", "sup", "table", "td", "th", "tr"]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(["", "/"]), st.sampled_from(_TAGS)), max_size=90))
def test_no_word_is_lost_or_repeated_in_any_markup(tags):
    page = "".join(f"<{slash}{tag}> w{number}w\n" for number, (slash, tag) in enumerate(tags))
    (text,) = html.read(page.encode()).parts
    assert [text.count(f"w{number}w") for number in range(len(tags))] == [1] * len(tags)
    assert text.replace("\n", "").isprintable()
