import base64
import random
import struct

import pytest

from gateway_codecs import (
    CodecError,
    Damaged,
    Heading,
    Member,
    TooLarge,
    Unsupported,
    archives,
    extension,
    has_strong_signature,
    mail,
    reconcile,
    sniff,
)
from gateway_codecs.labels import EML, MAIL_TYPES, MBOX, MSG
from tests.containers import DATE, SENDER, compound, eml, mbox, msg, msg_tree, zipped

HEAD = f"From: {SENDER}\nTo: you@example.com\nDate: {DATE}\n"
BYTES = bytes(range(256)) * 20
both = pytest.mark.parametrize("build", [eml, msg])


def body(file):
    return mail.read(file).parts[0].partition("\n\n")[2]


def contents(file):
    names = tuple(member.name for member in mail.read(file).members)
    return {each.name: each.error or each.data for each in mail.unpack(file, names, 100_000)}


def multipart(*parts, end=b"--b--\n"):
    head = f"{HEAD}Content-Type: multipart/mixed; boundary=b\n\n".encode()
    return head + b"".join(b"--b\n%s\n" % part for part in parts) + end


@both
def test_headers_body_and_attachments(build):
    file = build("März 日本", "Grüße\n\nbye", {"Übersicht 日本.pdf": BYTES, "source": b"1"})
    document = mail.read(file)
    assert document.parts == (
        f"{HEAD}Subject: März 日本\n[Attachment: Übersicht 日本.pdf (5,120 bytes)]\n"
        "[Attachment: source (2) (1 bytes)]\n\nGrüße\n\nbye",
    )
    assert document.members == (Member("Übersicht 日本.pdf", 5120), Member("source (2)", 1))
    assert contents(file) == {"Übersicht 日本.pdf": BYTES, "source (2)": b"1"}


@both
def test_the_plain_part_counts_unless_it_is_missing_or_a_stub(build):
    page = "<style>p{}</style><p>" + "word " * 20 + "10<sup>6</sup>"
    assert body(build("s", "plain " * 20, html=page)).startswith("plain")
    assert body(build("s", None, html=page)) == "word " * 20 + "10⁶"
    assert body(build("s", "See the HTML.", html=page)).startswith("word " * 20 + "10⁶\n")


@both
@pytest.mark.parametrize(
    ("plain", "page", "added"),
    [
        ("Please view this in an HTML capable reader.", "Your code is 4471", "Your code is 4471"),
        ("Hi Bo, your code is below.", "<p>Hi Bo,<p>Your code is 4471", "Your code is 4471"),
        ("Sign in", '<a href="https://example.com/t">Sign in</a>', "[Sign in](https://example.com/t)"),
        ("Go to a.example", '<a href="https://a.example/t">Go</a>', "[Go](https://a.example/t)"),
        ("Go to a.example", 'Go to <a href="https://a.example/">a.example</a>', ""),
        ("See https://a.example/t", 'See <a href="https://a.example/t">a.example</a>', ""),
        ("Code 4471", "<p>" + "small print " * 9, "Code 4471"),
        ("*Sign\nin* <https://example.com/1>", '<ol><li><a href="https://example.com/2">SIGN IN</a>', ""),
        ("日本\n語", '<title>News</title><img alt="Logo">日本語', ""),
    ],
)
def test_what_only_the_other_part_says_is_added(build, plain, page, added):
    text = body(build("s", plain, html=page))
    assert text.partition("\n\n[Only in another version of the body: ")[2][:-1] == added


@both
def test_attachments_share_one_bound_in_the_order_asked(build):
    b, a, c = mail.unpack(build("s", "", {"a": b"123", "b": b"456"}), ("b", "a", "c"), 4)
    assert (b.data, a.error[:12], c.error) == (b"456", "it is larger", "there is no member of that name")


def test_a_zip_in_a_message_in_a_message():
    attached = {"all.zip": zipped({"a.pdf": BYTES})}
    innermost = msg_tree("Dëep", "text", attached)
    for file in (
        eml("s", "", {"In.eml": eml("In", "", {"Dëep.eml": eml("Dëep", "text", attached)})}),
        msg("s", "", {"In": msg_tree("In", "", {"x": innermost})}),
    ):
        inner = contents(contents(file)["In.eml"])["Dëep.eml"]
        assert (sniff(inner), body(inner)) == (EML, "text")
        assert f"{HEAD}Subject: Dëep" in mail.read(inner).parts[0]
        assert archives.unpack(contents(inner)["all.zip"], ("a.pdf",), 10_000)[0].data == BYTES


def test_an_attached_message_keeps_its_bytes():
    inner = b"Subject:   odd\r\n\tfolding\r\nFrom: a@example.com\r\n\r\nFrom here\r\n"
    kind = b"Content-Type: message/rfc822\n"
    file = multipart(
        kind + b"\n" + inner, kind + b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(inner)
    )
    assert contents(file) == {"odd folding.eml": inner, "odd folding (2).eml": inner}


def test_inline_pictures_and_labels():
    file = multipart(
        b"\nabove",
        b"Content-Type: image/png\nContent-ID: <1>\n\npng",
        b'Content-Type: text/csv; charset=koi8-r; name="=?utf-8?q?=C3=BC?=.csv"\n\ncsv',
        b"\nbelow",
    )
    assert body(file) == "above\n\nbelow"
    found = mail.unpack(file, ("attachment.png", "ü.csv"), 100)
    assert [each.label for each in found] == ["image/png", "text/csv; charset=koi8-r"]


@pytest.mark.parametrize(
    ("raw", "subject"),
    [
        (b"=?utf-8?b?5pc=?=\n =?utf-8?b?pQ==?= x", "日 x"),
        (b"=?gb2312?b?6UY=?=", "镕"),
        ("Grüße".encode(), "Grüße"),
        ("Grüße".encode("cp1252"), "Grüße"),
        (b"=?utf-8?q?a=0AFrom:_b?=", "a From: b"),
        (b"=?unknown?q?a?= =?utf-8?b?A?=", "=?unknown?q?a?= =?utf-8?b?A?="),
    ],
)
def test_subjects(raw, subject):
    assert mail.read(b"Subject: %s\n\n" % raw).parts == (f"Subject: {subject}",)


def test_a_malformed_header_does_not_end_the_headers():
    file = b"To : a@example.com\nReferences: <a\nb@example.com>\nSubject: s\n\ntext"
    assert mail.read(file).parts == ("To: a@example.com\nSubject: s\n\ntext",)


def test_flowed_lines_are_joined():
    assert body(f"{HEAD}Content-Type: text/plain; format=flowed\n\na \nb\n-- \nc".encode()) == "a b\n-- \nc"


def test_a_cut_mail_says_so():
    cut = b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\nAAAAA"
    file = multipart(b"\ntext", cut, end=b"")
    assert (body(file), contents(file)) == ("text", {"attachment.png": "it is cut short or corrupt"})
    assert "lacks its end" in mail.read(file).remarks[0]


def test_what_cannot_be_read():
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(60))
    for file, error in ((b"just words", Unsupported), (nested, TooLarge), (msg("s", "b")[:900], Damaged)):
        with pytest.raises(error):
            mail.read(file)
    assert "encrypted" in mail.read(f"{HEAD}Content-Type: application/pkcs7-mime\n\nx".encode()).remarks[0]


def test_a_mailbox():
    file = mbox(eml("One", "From here\n>From there", {"a.txt": b"1"}), eml("Two", "b", {"a.txt": b"2"}))
    document = mail.read(file)
    assert document.outline == (Heading(f"One ({SENDER}, {DATE})", 1), Heading(f"Two ({SENDER}, {DATE})", 2))
    assert (document.unit, body(file)) == ("message", "From here\n>From there")
    assert document.parts[1] == f"[Message 2]\n{HEAD}Subject: Two\n[Attachment: a (2).txt (1 bytes)]\n\nb"
    assert contents(file) == {"a.txt": b"1", "a (2).txt": b"2"}


def test_a_msg_in_a_code_page():
    tree = {"__properties_version1.0": bytes(32) + struct.pack("<I4xQ", 0x3FFD0003, 1251)}
    tree |= {"__substg1.0_0037001E": "да\0".encode("cp1251"), "__substg1.0_1000001E": "шип".encode("cp1251")}
    assert mail.read(compound(tree)).parts == ("Subject: да\n\nшип",)


def test_a_msg_whose_body_is_only_compressed_rtf():
    """Eleven bytes from the first window, four literals, two repeated, a literal, and the end."""
    packed = b"\x21\x00\x09 hey" + struct.pack(">H", 220 << 4) + b"!}" + b"\x01" + struct.pack(">H", 226 << 4)
    tree = msg_tree("s", None, header=32) | {"__substg1.0_10090102": bytes(8) + b"LZFu" + bytes(4) + packed}
    assert body(compound(tree)) == "heyey!"


FILES = {
    EML: eml("s", "Süd", {"a": b"1"}),
    MBOX: mbox(eml("s", "Süd")),
    MSG: msg("s", "Süd", {"a": msg_tree("t", "u")}),
}


@pytest.mark.parametrize(("mime", "suffix"), [(EML, ".eml"), (MBOX, ".mbox"), (MSG, ".msg")])
def test_mail_is_recognised(mime, suffix):
    assert mime in MAIL_TYPES
    assert (reconcile("application/octet-stream", FILES[mime]), extension(mime)) == (mime, suffix)
    assert has_strong_signature(FILES[mime])


@pytest.mark.parametrize("mime", [EML, MBOX])
@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_as_other_systems_save_it(mime, charset, line_end):
    saved = FILES[mime].decode().replace("\n", line_end).encode(charset)
    assert (sniff(saved), mail.read(saved)) == (mime, mail.read(FILES[mime]))


def test_a_long_way_and_a_binary_attachment_do_not_hide_a_mail():
    hops = b"Delivered-To: you@example.com\n" + b"Received: from a.example\n\tby b.example\n" * 1000
    assert sniff(hops + FILES[EML]) == sniff(multipart(b"Content-Type: image/png\n\n\0\1\2")) == EML


@pytest.mark.parametrize(
    "text",
    [
        f"HTTP/1.1 200 OK\nDate: {DATE}\nMIME-Version: 1.0\n\nbody",
        f"Date: {DATE}\nContent-Type: text/html\nMIME-Version: 1.0\n\nbody",
        "Received: 5 packets\nFrom: 10.0.0.1\nTo: 10.0.0.2\nDate: today\n\nok",
        "from: a@example.com\nto: b@example.com\nsubject: a template\nbody: |\n  Hello\n",
        f"INFO sending\n{HEAD}Subject: s\n\nbody",
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n{HEAD}Subject: [PATCH] s\n\ndiff",
        "From Monday at 10:30 we are closed\nNote: call us\n\nbye",
        f"{HEAD}Subject: Plan\nBudget: 4471 EUR\n\nText",
        "Metadata-Version: 2.1\nName: x\nAuthor-email: a@example.com\n\nreadme",
    ],
    ids=["response", "headers", "log", "settings", "log of a mail", "patch", "prose", "memo", "package"],
)
def test_other_text_is_no_mail(text):
    assert sniff(text.encode()) is None


@pytest.mark.parametrize("mime", FILES)
def test_damage_anywhere_gives_text_or_a_named_error(mime):
    chance, texts = random.Random(0), set()
    for _ in range(300):
        file = bytearray(FILES[mime])
        for _ in range(3):
            file[chance.randrange(len(file))] = chance.choice([chance.randrange(256), *b'\n=;*"\0'])
        try:
            texts.add("".join(mail.read(bytes(file)).parts).encode())
            contents(bytes(file))
        except CodecError:
            pass
    assert len(texts) > 10
