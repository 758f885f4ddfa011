import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs.charsets import decode, looks_like_text

LOG = "INFO all is well\n" * 20_000


@pytest.mark.parametrize(
    ("text", "charset"),
    [
        ("Region;Umsatz\nSüd;12\n", "cp1252"),
        ("café", "cp1252"),
        ("il file non è valido", "cp1252"),
        ("Preis: 5 €", "cp1252"),
        (LOG + "user José\n", "cp1252"),
        ("名前,年齢\n田中,30\n", "cp932"),
        ("a" + "東京の天気は晴れです。" * 5000, "cp932"),
        ("name,city\nIvan,Москва\n", "cp1251"),
        ("Dziękuję za wiadomość, proszę o odpowiedź do środy.", "cp1250"),
        ("plain words\n", "utf-16-le"),
        ("plain words\n", "utf-16-be"),
        ("Привет, мир, как дела", "utf-16-le"),
        ("名前,年齢\n田中,30\n", "utf-16-le"),
        ("名前,年齢\n田中,30\n", "utf-16-be"),
    ],
    ids=lambda value: ascii(value[-12:]),
)
def test_an_undeclared_charset_is_guessed(text, charset):
    assert decode(text.encode(charset)) == (text, charset, True)
    assert looks_like_text(text.encode(charset)[:8191])


@pytest.mark.parametrize("charset", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_counts_before_the_label(charset):
    assert decode("\ufeffSüd".encode(charset), "text/csv; charset=koi8-r") == ("Süd", charset, False)


@pytest.mark.parametrize(
    ("text", "charset", "name"),
    [
        ("да", "koi8-r", '"KOI8-R"'),
        ("“5 €”", "cp1252", "iso-8859-1"),
        ("①", "cp932", "Shift_JIS"),
        ("日本", "iso2022_jp", "ISO-2022-JP"),
        ("日本", "utf-16-le", "utf-16"),
        ("Süd", "utf-16-be", "utf-16"),
        *(("Süd", "utf-8", name) for name in ("us-ascii", "unheard-of", "base64", "unicode-escape")),
    ],
)
def test_a_declared_charset(text, charset, name):
    label = f"text/plain; Charset={name}"
    assert decode(text.encode(charset), label) == (text, charset, False)
    assert looks_like_text(text.encode(charset), label)


@pytest.mark.parametrize("text", ["Grüße\n", "plain\n"])
def test_a_stray_byte_leaves_utf8_as_it_is(text):
    assert decode(text.encode() + b"\xff\n") == (text + "\ufffd\n", "utf-8", True)


def test_a_false_claim_of_utf8():
    assert decode("Grüße".encode("cp1252"), "text/plain; charset=utf-8") == ("Grüße", "cp1252", True)


def test_binary_is_not_text():
    assert not any(map(looks_like_text, [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(100), bytes(range(256))]))


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.binary() | st.just(b"+2AA-"), st.sampled_from(["", "utf-7", "utf-16", "utf-32", "big5", "idna"]))
def test_any_bytes_give_text_that_can_be_sent(data, name):
    text = decode(data, f"text/plain;charset={name}").text
    assert text.encode().decode() == text


def test_utf8_needs_no_detector():
    code = (
        "import sys, gateway_codecs.charsets as c; c.decode(b'\\xc3\\xbc'); print('chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
