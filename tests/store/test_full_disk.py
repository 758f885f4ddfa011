"""A store on a disk that is smaller than `store.max_bytes`: a tmpfs that only the gateway sees."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest

from tests.harness import GATEWAY, Run, Serve, eventually, stored_uris
from tests.samples import blob, pdf

PDF = "application/pdf"
LINKING = "limits.result_bytes=20000"


@pytest.fixture
def on_small_disk(tmp_path):
    """The gateway's command, with 2 MiB for its store."""
    (tmp_path / "store").mkdir()
    script = 'mount -t tmpfs -o size=2m none "$0" && exec "$@"'
    mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(tmp_path / "store")]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace of its own")
    return [*mounting, *GATEWAY]


def disk_of(gateway, folder):
    return Path(f"/proc/{gateway.process.pid}/root{folder}/store")


def link(gateway, *files):
    return stored_uris(gateway.blocks(*(blob(data, PDF) for data in files)))


def is_kept(gateway, uri):
    return "result" in gateway.ask("resources/read", {"uri": f"{uri}?length=9"})


@pytest.mark.parametrize(("size", "count"), [(300_000, 20), (1_500_000, 3), (16_000, 130)])
def test_a_full_disk_evicts_the_oldest_and_no_more_than_it_must(tmp_path, on_small_disk, size, count):
    with Run(tmp_path, LINKING, program=on_small_disk) as gateway:
        uris = [uri for seed in range(count) for uri in link(gateway, pdf(size, seed))]
        kept = [is_kept(gateway, uri) for uri in uris]
        assert gateway.read_back(uris[-1]) == pdf(size, count - 1)
    assert (len(uris), kept[0], kept) == (count, False, sorted(kept))
    assert sum(kept) * size > 1_200_000
    assert "the disk is full" in gateway.log and "store failed" not in gateway.log


def test_a_file_that_cannot_fit_evicts_nothing(tmp_path, on_small_disk):
    with Run(tmp_path, LINKING, program=on_small_disk) as gateway:
        [uri] = link(gateway, pdf(300_000))
        assert "not kept" in json.dumps(gateway.blocks(blob(pdf(3_000_000), PDF)))
        assert is_kept(gateway, uri)


def test_a_result_does_not_evict_its_own_files(tmp_path, on_small_disk):
    with Run(tmp_path, LINKING, program=on_small_disk) as gateway:
        link(gateway, pdf(900_000))
        uris = link(gateway, *(pdf(600_000, seed) for seed in range(5)))
        assert [is_kept(gateway, uri) for uri in uris] == [True] * 3


def test_a_disk_that_others_have_filled_is_reported(tmp_path, on_small_disk):
    with Serve(tmp_path, program=on_small_disk) as served:
        with pytest.raises(OSError, match="No space"):
            (disk_of(served, tmp_path) / "other").write_bytes(bytes(3_000_000))
        eventually(lambda: "No space" in httpx2.get(f"{served.origin}/readyz", trust_env=False).text)
