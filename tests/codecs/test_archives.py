import bz2
import gzip
import io
import lzma
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs import Damaged, Unsupported, archives, sniff
from gateway_codecs.labels import ARCHIVE_TYPES
from tests.documents import zipped

MEMBERS = {"a/": b"", "a/日本.txt": b"x" * 1500, "b": b"yz"}


def tar(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), tarfile.DIRTYPE if name[-1] == "/" else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def lines_of(file):
    return archives.listing(file).parts[0].splitlines()


FILES = {
    "zip": zipped(MEMBERS),
    "tar": tar(MEMBERS),
    **{module.__name__: module.compress(tar(MEMBERS)) for module in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("kind", FILES)
def test_names_sizes_count_and_total(kind):
    assert sniff(FILES[kind]) in ARCHIVE_TYPES
    assert lines_of(FILES[kind]) == [
        "2 files, 1,502 bytes unpacked.",
        "a/日本.txt (1,500 bytes)",
        "b (2 bytes)",
    ]


def test_a_lone_compressed_file():
    file = io.BytesIO()
    with gzip.GzipFile("log.txt", "wb", fileobj=file) as writer:
        writer.write(b"line\n" * 1000)
    assert lines_of(file.getvalue()) == ["1 file, 5,000 bytes unpacked.", "log.txt (5,000 bytes)"]
    assert lines_of(bz2.compress(b"abc"))[1] == "[no name] (3 bytes)"


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.text("a\n\r\x0b\x1b\x85\u2028\u202e", min_size=1), st.sampled_from([zipped, tar]))
def test_a_name_stays_on_its_line(name, pack):
    _, line = lines_of(pack({name: b""}))
    assert line.isprintable()


def test_a_long_listing_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 2)
    summary, *listed = lines_of(zipped(dict.fromkeys("abc", b"x")))
    assert (summary, len(listed)) == ("3 files, 3 bytes unpacked. Only the first 2 are listed.", 2)


def test_unpacking_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(archives, "MAX_INFLATED_BYTES", 50_000)
    summary, *listed = lines_of(gzip.compress(tar({"big": bytes(200_000), "unseen": b""})))
    assert "stops early, after 50,000 unpacked bytes" in summary
    assert listed == ["big (200,000 bytes)"]
    assert lines_of(gzip.compress(bytes(3_000_000)))[1].endswith("bytes or more)")


@pytest.mark.parametrize(
    "file",
    [
        *(file[: len(file) // 2] for kind, file in FILES.items() if kind != "tar"),
        FILES["tar"][:512],
        FILES["tar"][:3000],
    ],
    ids=["zip", "gzip", "bzip2", "xz", "tar at a header", "tar in a file"],
)
def test_a_cut_archive(file):
    with pytest.raises(Damaged):
        archives.listing(file)


def test_other_archives():
    with pytest.raises(Unsupported):
        archives.listing(b"7z\xbc\xaf\x27\x1c" + bytes(100))


def test_a_tar_whose_first_name_starts_as_a_zip_does():
    assert lines_of(tar({"PKG-INFO": b"yz"}))[1:] == ["PKG-INFO (2 bytes)"]
