"""A reload while the store does not work."""

import shutil
import signal

import pytest

from tests.harness import STATELESS, scripted
from tests.servers.threaded import Upstream
from tests.transports.client.test_reload import Reloading

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")


@pytest.mark.parametrize("had_secret", [True, False])
def test_a_removed_token_is_shut_out_although_the_store_fails(tmp_path, had_secret):
    def status(token):
        with served.client("/web/mcp", token, STATELESS) as web:
            return web.post("ping").status_code

    with Upstream() as remote:
        servers = {"web": remote.url}
        first = servers if had_secret else {"web": scripted(tmp_path)}
        with Reloading(tmp_path, first, 'auth.tokens = ["old", "new"]') as served:
            shutil.rmtree(tmp_path / "store")
            (tmp_path / "store").write_text("in the way of the folder")
            log = "\n".join(served.reload(servers, 'auth.tokens = ["new"]'))
            assert (status("old"), status("new")) == (401, 200)
    assert "reloaded" in log
    assert ("store failed" in log) == (not had_secret)
