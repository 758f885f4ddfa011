"""The store on a folder: sharing, fairness, extracts, sweeping, and what the first release wrote."""

import hashlib
import json
import os
import random
import sys
import time
from contextlib import suppress
from pathlib import Path

import anyio
import psutil
import pytest

from mcp_media_gateway.config import settings
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.store import Store, StoreError, eviction, open_store
from mcp_media_gateway.store.backend import DiskFull, Entry
from mcp_media_gateway.store.folder import Folder

pytestmark = pytest.mark.anyio


def store_in(folder, **options):
    return open_store(settings.Store(str(folder), **options))


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


async def put(store, data, mime="application/pdf", owner="ann", **more):
    return await store.put(data, mime, is_text=False, owner=owner, **more)


async def content(store, stored, owner="ann"):
    found = await store.find(stored.id, owner)
    return found and await store.read(found, 0, found.size)


def room(folder):
    return sum({each.stat().st_ino: each.stat().st_size for each in (folder / "v1").iterdir()}.values())


def edit(path, data):
    """As a stubborn editor does, which also sets the times back."""
    before = os.stat(path)
    os.chmod(path, 0o600)
    Path(path).write_bytes(data)
    os.chmod(path, before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_as_first_released(folder, data, owner, seconds, extension=".pdf", mime="application/pdf"):
    id = os.urandom(16).hex()
    digest = owner and hashlib.sha256(owner.encode()).hexdigest()
    record = {"extension": extension, "mime": mime, "size": len(data), "is_text": mime == "text/plain"}
    record |= {"owner": digest, "expires": time.time() + seconds}
    (folder / "v1").mkdir(exist_ok=True)
    (folder / "v1" / (id + extension)).write_bytes(data)
    (folder / "v1" / f"{id}.record").write_text(json.dumps(record, separators=(",", ":")))
    return id


@pytest.mark.parametrize("owner", ["ann", None])
async def test_what_the_first_release_wrote_opens_whole(tmp_path, owner):
    id = write_as_first_released(tmp_path, b"caf\xc3\xa9", owner, 9000, ".txt", "text/plain")
    write_as_first_released(tmp_path, b"gone", owner, -1)
    (tmp_path / "v1/secret").write_bytes(b"s" * 32)
    for file in (tmp_path / "v1").glob(f"{id}.*"):
        os.utime(file, (0, 0))
    store = store_in(tmp_path, ttl_seconds=1)
    await store.sweep()
    stored = await store.find(id, owner, caller="someone")
    assert (stored.mime, stored.size, stored.is_text, stored.name) == ("text/plain", 5, True, None)
    assert await store.read(stored, 0, 9) == Path(stored.path).read_bytes() == "café".encode()
    assert await store.find(id, "bob", caller="bob") is None
    assert sorted(os.listdir(tmp_path / "v1")) == [f"{id}.record", f"{id}.txt", "secret"]
    await store.attach(stored, "text", b"extract")
    await store.sweep()
    assert (await store.attachment(stored, "text"), await store.shared_secret()) == (b"extract", b"s" * 32)


async def test_equal_bytes_take_room_once_and_each_delivery_is_its_own(tmp_path):
    store, other_process, data = store_in(tmp_path), store_in(tmp_path), noise(50_000)
    first = await put(store, data, name="a.pdf", source="mail")
    again = await put(other_process, Payload.of(data), name="b\ud800.pdf")
    assert room(tmp_path) < 51_000
    relabelled = await put(store, data, "application/zip")
    await store.sweep()
    assert store.size == room(tmp_path) == (await store.summary()).size < 52_000
    found = [await store.find(each.id, "ann") for each in (first, again, relabelled)]
    assert [(each.mime, each.name, each.source, Path(each.path).suffix) for each in found] == [
        ("application/pdf", "a.pdf", "mail", ".pdf"),
        ("application/pdf", "b?.pdf", None, ".pdf"),
        ("application/zip", None, None, ".zip"),
    ]
    assert len({each.id for each in found}) == 3
    assert all(Path(each.path).read_bytes() == data for each in found)


async def test_shared_bytes_last_as_long_as_their_longest_delivery(tmp_path):
    brief, lasting = store_in(tmp_path, ttl_seconds=1e-9), store_in(tmp_path)
    before, kept, after = [await put(store, b"same") for store in (brief, lasting, brief)]
    await brief.attach(await put(brief, b"other"), "text", b"extract")
    await brief.sweep()
    assert [await content(brief, each) for each in (before, kept, after)] == [None, b"same", None]
    assert sorted(os.listdir(tmp_path / "v1")) == sorted([kept.key, f"{kept.id}.record"])


async def test_a_file_that_was_edited_is_not_delivered_again(tmp_path):
    store = store_in(tmp_path)
    edit((await put(store, b"right")).path, b"wrong")
    assert await content(store, await put(store, b"right")) == b"right"


async def test_bytes_that_are_delivered_again_during_a_sweep_stay(tmp_path):
    lasting, again = store_in(tmp_path), []

    class Overtaken(Folder):
        async def entries(self):
            listed = await super().entries()
            again.append(await put(lasting, b"same"))
            return listed

    await put(store_in(tmp_path, ttl_seconds=1e-9), b"same")
    for file in (tmp_path / "v1").iterdir():
        os.utime(file, (9, 9))
    await Store(Overtaken(tmp_path / "v1"), settings.Store()).sweep()
    assert await content(lasting, again[0]) == b"same"


async def test_a_caller_finds_what_it_got_through_another_server(tmp_path):
    store = store_in(tmp_path)
    stored = await put(store, b"a", owner="ann at mail", caller="ann")
    assert await store.find(stored.id, "ann at drive", caller="ann") == stored
    assert await store.find(stored.id, "ann at drive") is None
    assert await store.find(stored.id, "bob at mail", caller="bob") is None


async def test_extracts_are_shared_by_one_callers_equal_bytes_and_count(tmp_path):
    store = store_in(tmp_path)
    await store.attach(await put(store, b"file", caller="ann"), "page-1", noise(9000))
    same = await put(store, b"file", "application/zip", owner="elsewhere", caller="ann")
    assert await store.attachment(same, "page-1") == noise(9000)
    assert await store.attachment(same, "page-2") is None
    assert await store.attachment(await put(store, b"file", caller="bob"), "page-1") is None
    assert store.size > 9000
    with pytest.raises(ValueError, match="label"):
        await store.attachment(same, "../secret")
    with pytest.raises(StoreError, match="max_bytes"):
        await store_in(tmp_path, max_bytes=9000).attach(same, "page-2", noise(9000))


@pytest.mark.parametrize("is_same", [True, False])
async def test_a_greedy_caller_evicts_only_its_own(tmp_path, is_same):
    store = store_in(tmp_path, max_bytes=2_000_000)
    old = write_as_first_released(tmp_path, noise(100_000), "cy", 9000)
    modest = await put(store, noise(100_000), caller="ann")
    greedy = [
        await put(store, noise(120_000, 0 if is_same else seed), owner=f"server {seed}", caller="bob")
        for seed in range(17)
    ]
    await store.sweep()
    assert (await content(store, modest), bool(await store.find(old, "cy"))) == (noise(100_000), True)
    kept = [bool(await store.find(each.id, None, caller="bob")) for each in greedy]
    assert (kept[0], kept[-1], store.evictions) == (is_same, True, kept.count(False))
    assert room(tmp_path) <= 2_000_000


async def test_a_write_does_not_wait_for_a_sweep(tmp_path):
    listing = anyio.Event()

    class Endless(Folder):
        async def entries(self):
            listing.set()
            await anyio.sleep_forever()

    store = Store(Endless(tmp_path), settings.Store())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(store.sweep_forever)
        await listing.wait()
        assert await content(store, await put(store, b"quick")) == b"quick"
        tasks.cancel_scope.cancel()


async def test_clear_removes_objects_and_extracts_and_nothing_else(tmp_path):
    store = store_in(tmp_path)
    assert await store.summary() == (0, 0)
    old = write_as_first_released(tmp_path, b"old", None, 9000)
    await store.attach(new := await put(store, b"new"), "text", b"extract")
    size, secret = room(tmp_path), await store.shared_secret()
    (tmp_path / "v1/notes.txt").write_text("mine")
    (tmp_path / "v1" / f"{'0' * 32}.folder").mkdir()
    assert {each.id for each in await store.listing()} == {old, new.id}
    assert await store.summary() == await store.clear() == (2, size)
    assert sorted(os.listdir(tmp_path / "v1")) == [f"{'0' * 32}.folder", "notes.txt", "secret"]
    assert (await store.listing(), await store.shared_secret()) == ([], secret)


@pytest.mark.parametrize("seed", range(50))
def test_a_sweep_fits_the_cap_and_spares_whoever_is_within_a_fair_share(seed):
    chance, cap, entries, claims = random.Random(seed), 100_000, [], {}
    for number in range(chance.randint(1, 60)):
        stem, holder = f"{number:040x}", chance.choices("abcd", (9, 4, 1, 1))[0]
        entries.append(Entry(f"{stem}.pdf", chance.randint(1, 9000), number))
        entries.append(Entry(key := f"{number:032x}.record", 0, number))
        claims[key] = eviction.Claim(stem, holder, 999)
    sweep = eviction.plan(entries, claims, 100, cap, {})
    assert sweep.size == sum(each.size for each in entries if each not in sweep.files) <= cap
    assert {claims[key].stem + ".pdf" for key in sweep.records} == {each.key for each in sweep.files}
    for holder in "abcd":
        held = [
            file for file, claim in zip(entries[::2], claims.values(), strict=True) if claim.holder == holder
        ]
        lost = [file in sweep.files for file in held]
        assert lost == sorted(lost, reverse=True)
        assert not any(lost) or sum(file.size for file in held) > eviction.target(cap) / 4


@pytest.mark.parametrize("seed", range(20))
async def test_a_read_gives_the_original_or_is_refused(tmp_path, seed):
    chance, store = random.Random(seed), store_in(tmp_path)
    data = noise(chance.choice((1, 65_536, 65_537, 131_072, 300_000)), seed)
    stored = await put(store, data)
    ranges = [(chance.randrange(len(data)), chance.randint(1, 99_000)) for _ in range(20)]
    for offset, length in ranges:
        assert await store.read(stored, offset, length) == data[offset : offset + length]
    at = chance.randrange(len(data))
    edit(stored.path, data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    for offset, length in ranges:
        with suppress(StoreError):
            assert await store.read(stored, offset, length) == data[offset : offset + length]
    for reader in (store, store_in(tmp_path)):
        with pytest.raises(StoreError, match="changed on disk"):
            await reader.read(stored, at, 1)


async def test_a_file_that_0_2_0_stored_opens_until_it_is_edited(tmp_path):
    id, key = "1" * 32, hashlib.sha256(b"\nright").hexdigest()[:40] + ".txt"
    record = {"extension": ".txt", "mime": "text/plain", "size": 5, "is_text": True, "owner": None}
    (tmp_path / "v1").mkdir()
    (tmp_path / f"v1/{id}.record").write_text(json.dumps(record | {"expires": 1e11, "key": key}))
    (tmp_path / "v1" / key).write_bytes(b"right")
    stored = await store_in(tmp_path).find(id, None)
    assert await store_in(tmp_path).read(stored, 0, 5) == b"right"
    Path(stored.path).write_bytes(b"wrong")
    with pytest.raises(StoreError, match="changed on disk"):
        await store_in(tmp_path).read(stored, 0, 5)


@pytest.mark.skipif(sys.platform != "linux", reason="counts the bytes that the process reads")
async def test_many_pages_of_a_large_file_cost_one_pass_over_it(tmp_path):
    store, size = store_in(tmp_path), 20_000_000
    stored = await put(store, bytes(size))
    before = psutil.Process().io_counters().read_chars
    async with anyio.create_task_group() as tasks:
        for page in range(40):
            tasks.start_soon(store.read, stored, page * 400_000, 30_000)
    assert size < psutil.Process().io_counters().read_chars - before < size * 1.5


async def test_files_are_replaced_and_swept_where_read_only_ones_cannot_be(tmp_path, monkeypatch):
    def as_on_windows(action):
        def act(*paths):
            if os.path.exists(paths[-1]) and not os.stat(paths[-1]).st_mode & 0o200:
                raise PermissionError
            action(*paths)

        return act

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", as_on_windows(os.unlink))
        patch.setattr(os, "replace", as_on_windows(os.replace))
        store = store_in(tmp_path, ttl_seconds=1e-9)
        edit((await put(store, b"right")).path, b"wrong")
        assert Path((await put(store, b"right")).path).read_bytes() == b"right"
        await store.sweep()
    assert os.listdir(tmp_path / "v1") == []


async def test_writers_that_meet_a_full_disk_together_make_room_once(tmp_path):
    class Small(Folder):
        async def share(self, key, data, fresh_seconds):
            if len(list(tmp_path.glob("v1/*.pdf"))) >= 100:
                await anyio.sleep(0)
                raise DiskFull("full", 0)
            await super().share(key, data, fresh_seconds)

    store = Store(Small(tmp_path / "v1"), settings.Store())
    for seed in range(100):
        await put(store, noise(5000, seed))
    async with anyio.create_task_group() as tasks:
        for seed in range(100, 105):
            tasks.start_soon(put, store, noise(5000, seed))
    assert 5 <= store.evictions <= 8
