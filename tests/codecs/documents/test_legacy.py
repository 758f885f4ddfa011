import io
import random
from struct import pack

import olefile
import pytest

from gateway_codecs import Locked, Unsupported, reconcile, sniff
from gateway_codecs.documents import compound as compound_files
from gateway_codecs.documents import extract
from gateway_codecs.labels import DOCUMENT_TYPES, XLSX
from gateway_codecs.types import Heading
from tests.old_office import compound, doc, ppt, xls, xls_record

ENCRYPTED = compound({"EncryptionInfo": b"", "EncryptedPackage": b""})


def test_a_hidden_row():
    assert extract(xls([1.25, 2], 2)).parts == (
        "[Sheet 1: Old]\nColumns: | A |\n1: | 1.25 |\n2 (hidden): | 2 |",
    )


def test_slides():
    document = extract(ppt(["One", "二"]))
    assert (document.parts, document.unit) == (("[Slide 1]\nOne", "[Slide 2]\n二"), "slide")
    assert document.outline == (Heading("One", 1), Heading("二", 2))


@pytest.mark.parametrize(
    "file",
    [
        ENCRYPTED,
        doc("a", "b", flags=0x100),
        xls([1], 1, is_locked=True),
        compound({"PowerPoint Document": b"", "EncryptedSummary": b""}),
    ],
    ids=["docx", "doc", "xls", "ppt"],
)
def test_a_password(file):
    assert sniff(file) in DOCUMENT_TYPES
    with pytest.raises(Locked):
        extract(file)


def test_an_encrypted_file_keeps_the_label_that_its_bytes_cannot_give():
    assert reconcile(XLSX, ENCRYPTED) == XLSX


def test_the_case_of_a_streams_name_does_not_count():
    assert extract(xls([7], 9, name="WORKBOOK")).parts[0].endswith("1: | 7 |")


def test_a_format_spelt_in_capitals_is_no_date():
    shared = xls_record(0x41E, pack("<HB", 164, 7) + b"GENERAL") + xls_record(0xE0, pack("<HH12x", 0, 164))
    assert extract(xls([4], 9, shared=shared, name="Book", version=0x500)).parts[0].endswith("1: | 4 |")


@pytest.mark.parametrize(
    "file",
    [
        doc("a", "b", version=0x65),
        xls_record(0x409, pack("<3H", 0, 0x10, 0)) + xls_record(0x0A),
        compound({"PowerPoint Document": b"", "PersistentStorage Directory": b""}),
    ],
    ids=["Word 6", "Excel 4", "PowerPoint 95"],
)
def test_a_format_that_is_too_old_is_called_that(file):
    with pytest.raises(Unsupported, match="too old"):
        extract(file)


@pytest.mark.parametrize("size", [4096, 64_000, 65_537, 7_100_000, 16_000_000])
def test_a_compound_file_that_is_written_opens_again(size):
    streams = {"WordDocument": random.Random(size).randbytes(size), "1Table": b"t" * 5000}
    file = olefile.OleFileIO(io.BytesIO(compound_files.build(streams)), olefile.DEFECT_INCORRECT)
    assert {name: file.openstream(name).read() for [name] in file.listdir()} == streams
