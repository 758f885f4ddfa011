import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_codecs import CodecError, Damaged, Member, TooLarge, Unpacked, Unsupported, archives, sniff
from gateway_codecs.labels import ARCHIVE_TYPES
from tests.containers import tarred, zipped

MEMBERS = {"a/": b"", "a/日本.txt": b"x" * 1500, "b": b"yz"}


def lines_of(file):
    return archives.listing(file).parts[0].splitlines()


FILES = {
    "zip": zipped(MEMBERS),
    "tar": tarred(MEMBERS),
    **{module.__name__: module.compress(tarred(MEMBERS)) for module in (gzip, bz2, lzma)},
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
@given(st.text("a\n\r\x0b\x1b\x85\u2028\u202e", min_size=1), st.sampled_from([zipped, tarred]))
def test_a_name_stays_on_its_line(name, pack):
    _, line = lines_of(pack({name: b""}))
    assert line.isprintable()


def test_a_long_listing_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 2)
    summary, *listed = lines_of(zipped(dict.fromkeys("abc", b"x")))
    assert (summary, len(listed)) == ("3 files, 3 bytes unpacked. Only the first 2 are listed.", 2)


def test_unpacking_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(archives, "MAX_INFLATED_BYTES", 50_000)
    summary, *listed = lines_of(gzip.compress(tarred({"big": bytes(200_000), "unseen": b""})))
    assert "stops early, after 50,000 unpacked bytes" in summary
    assert listed == ["big (200,000 bytes)"]
    assert lines_of(gzip.compress(bytes(3_000_000)))[1].endswith("bytes, or more)")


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
    assert lines_of(tarred({"PKG-INFO": b"yz"}))[1:] == ["PKG-INFO (2 bytes)"]


def outcomes(file, *names, max_bytes=10_000):
    return [each.error or each.data for each in archives.unpack(file, names, max_bytes)]


@pytest.mark.parametrize("kind", FILES)
def test_members_come_in_the_order_asked(kind):
    listed = archives.listing(FILES[kind])
    assert listed.members == (Member("a/日本.txt", 1500), Member("b", 2))
    assert outcomes(FILES[kind], "b", "c", "a/日本.txt") == [
        b"yz",
        "there is no member of that name",
        b"x" * 1500,
    ]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_lone_file_is_its_one_member(compress):
    file = compress(b"abc")
    listed = archives.listing(file)
    assert (listed.members, archives.peek(file, 2)) == ((Member("", 3),), ("", 3, b"ab"))
    assert archives.decompress(file, 3) == b"abc"
    with pytest.raises(TooLarge):
        archives.decompress(file, 2)
    assert archives.unpack(file, ("",), 3) == (Unpacked("", b"abc"),)
    assert outcomes(file, "", max_bytes=2) == ["it is larger than the 2 bytes that may be unpacked at once"]
    assert archives.peek(compress(tarred({"only": b"abc"})), 2) is None


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_members_share_one_bound(pack):
    first, second, third = outcomes(pack({"a": b"1234", "b": b"1234", "c": b"12"}), *"abc", max_bytes=6)
    assert (first, third) == (b"1234", b"12")
    assert second.startswith("it is larger than the 2 bytes left of the 6")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_false_size_does_not_lift_the_bound(method):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("big", bytes(20_000_000))
        archive.writestr("small", b"fine")
    lying = file.getvalue().replace(struct.pack("<I", 20_000_000), struct.pack("<I", 5))
    tracemalloc.start()
    big, small = archives.unpack(lying, ("big", "small"), 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (bool(big.error), small.data) == (True, b"fine")
    assert peak < 10_000_000


@pytest.mark.parametrize(
    ("offset", "value", "error"),
    [
        (8, 1, "it needs a password"),
        (10, 9, "it is compressed by a method that cannot be read"),
        (16, 0, "it is cut short or corrupt"),
        (41, 0xA1, "it is a link"),
    ],
)
def test_a_bad_member_costs_only_itself(offset, value, error):
    file = bytearray(zipped({"bad": b"one", "good": b"two"}))
    file[file.index(b"PK\1\2") + offset] = value
    assert outcomes(bytes(file), "bad", "good") == [error, b"two"]


def test_a_link_in_a_tar_is_not_followed():
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "../b"
    assert outcomes(link.tobuf() + tarred({"../b": b"yz"}), "link", "../b") == ["it is a link to ../b", b"yz"]


def test_what_lies_before_a_cut_is_unpacked():
    file = tarred({"a": b"1", "b": bytes(5000), "c": b"3"})[:3000]
    assert outcomes(file, *"abc") == [
        b"1",
        "it is cut short or corrupt",
        "the archive is cut short or corrupt",
    ]


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.sampled_from(["a.txt", "a (2).txt", "a\n", "a\\n", "x" * 600, "x" * 601]), min_size=1))
def test_every_member_has_a_name_that_opens_it(stored):
    contents = [b"%d" % number for number in range(len(stored))]
    file = b"".join(
        tarred({name: content}).rstrip(b"\0").ljust(1024 if len(name) < 100 else 2560, b"\0")
        for name, content in zip(stored, contents, strict=True)
    ) + bytes(1024)
    assert outcomes(file, *(member.name for member in archives.listing(file).members)) == contents


@pytest.mark.parametrize("kind", FILES)
def test_damage_anywhere_is_named(kind):
    chance, faults = random.Random(0), 0
    for _ in range(300):
        file = bytearray(FILES[kind])
        file[chance.randrange(min(len(file), 2000))] = chance.randrange(256)
        try:
            faults += any(each.error for each in archives.unpack(bytes(file), ("a/日本.txt", "b"), 5000))
            archives.listing(bytes(file))
        except CodecError:
            faults += 1
    assert faults
