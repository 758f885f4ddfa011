"""What holds for every format."""

import contextlib
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs import CodecError, Damaged, TooLarge, Unsupported, has_strong_signature, sniff
from gateway_codecs.documents import extract
from gateway_codecs.labels import DOCUMENT_TYPES
from tests import old_office
from tests.documents import (
    docx,
    epub,
    opendocument,
    pdf,
    pptx,
    relations,
    run,
    word_package,
    xlsx,
    zipped,
)

FILES = {
    "pdf": pdf(["42", "more"]),
    "docx": docx(["42"]),
    "xlsx": xlsx([[42]]),
    "pptx": pptx(["42"]),
    "doc": old_office.doc("42", " "),
    "xls": old_office.xls([42], 1, strings=[("10", "6")]),
    "xlsb": old_office.xlsb(["42", "1"]),
    "ppt": old_office.ppt(["42"]),
    "odt": opendocument("text", "<text:p>42</text:p>"),
    "ott": opendocument("text-template", "<text:p>42</text:p>"),
    "epub": epub({"a": "<p>42</p>"}),
    "rtf": rb"{\rtf1\ansi 42\par {\b and more}\par}",
}


@pytest.mark.parametrize("format", FILES)
def test_the_bytes_tell_the_format(format):
    assert sniff(FILES[format]) in DOCUMENT_TYPES
    assert has_strong_signature(FILES[format])
    assert "42" in extract(FILES[format]).parts[0]


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("format", FILES)
def test_a_cut_file_is_damaged(format, share):
    with pytest.raises(Damaged):
        extract(FILES[format][: int(len(FILES[format]) * share)])


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(sorted(FILES)), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_changed_bytes_give_text_or_a_named_cause(format, place, noise):
    at = int(place * min(len(FILES[format]), 2000))
    with contextlib.suppress(CodecError):
        parts = extract(FILES[format][:at] + noise + FILES[format][at + len(noise) :]).parts
        assert "".join(parts).encode().decode() == "".join(parts)


@pytest.mark.parametrize(
    "file", [b"plain words", zipped({"a.txt": "a"}), old_office.compound({"Other": b""})]
)
def test_what_is_no_document(file):
    with pytest.raises(Unsupported):
        extract(file)


def test_a_zip_that_inflates_enormously():
    with pytest.raises(TooLarge, match="would unpack to 30,000,"):
        extract(word_package(" " * 30_000_000))


def test_a_file_that_a_document_names_is_not_read(tmp_path):
    (secret := tmp_path / "secret.xml").write_text("<t>hunter2</t>")
    links = {
        "word/_rels/document.xml.rels": relations(("header", secret.as_uri()), ("aFChunk", secret.as_uri()))
    }
    body = f'<w:p>{run("Body")}</w:p><w:altChunk r:id="r2"/>'
    assert extract(word_package(body, links)).parts == ("Body\n\n[An embedded document is not read]",)
    entity = f'<!DOCTYPE t [<!ENTITY e SYSTEM "{secret.as_uri()}">]><t><t>&e;</t></t>'
    links = {"word/_rels/document.xml.rels": relations(("header", "h.xml")), "word/h.xml": entity}
    with pytest.raises(Damaged):
        extract(word_package(body, links))


@pytest.mark.parametrize(
    ("format", "library"), [("pdf", "pypdfium2"), ("docx", "anydoc"), ("xlsx", "python_calamine")]
)
def test_a_format_loads_only_its_own_library(format, library):
    code = (
        "import sys, gateway_codecs.documents as d; d.extract(sys.stdin.buffer.read()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], input=FILES[format]).decode().split()
    assert {"pypdfium2", "anydoc", "python_calamine", "office_oxide", "pyvips"} & set(loaded) == {library}


def test_a_platform_without_the_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "office_oxide", None)
    with pytest.raises(Unsupported, match="office_oxide"):
        extract(FILES["ppt"])
