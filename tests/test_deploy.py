"""The examples in deploy/. `python -m tests.outside.containers` runs them from the image."""

import os
import re
import shutil
import subprocess
import tomllib
from argparse import Namespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mcp_media_gateway import __version__
from mcp_media_gateway.config import load
from tests import samples
from tests.examples import DEPLOY, NAMESPACE, TOKEN, containers
from tests.harness import Serve
from tests.servers.threaded import Issuer, Upstream, bearer
from tests.transports.client.test_operations import call, get

EXAMPLES = containers("http://127.0.0.1:8000/mcp")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_has_a_profile_somewhere_to_write_and_the_memory_that_the_manual_demands(
    monkeypatch, name
):
    container = EXAMPLES[name]
    for variable, text in container.env.items():
        monkeypatch.setenv(variable, text.replace("/config/", f"{DEPLOY}/several/"))
    config = load(Namespace())
    capacity, largest = config.capacity, config.policy.limits.incoming_bytes
    messages = 3 * (capacity.inflight_bytes * 5 // 4 + 3 * largest)
    assert (capacity.workers + 1) * capacity.worker_bytes + messages + (512 << 20) <= container.max_bytes
    assert config.policy.profile != "default"
    assert (container.is_read_only, container.writable) == (True, {"/data", "/tmp"})


@pytest.mark.parametrize("name", ["sidecar", "replicas"])
def test_a_pod_answers_to_every_name_of_its_service_and_keeps_its_metrics_off_it(tmp_path, name):
    container = EXAMPLES[name]
    service = container.service["metadata"]["name"]
    with Upstream(samples.image(samples.JPEG, "image/png")) as upstream, Issuer() as issuer:
        env = {
            variable: re.sub(r"^http://.*:8000/mcp$", upstream.url, text)
            for variable, text in container.env.items()
        }
        assert env.pop("MCP_MEDIA_GATEWAY_HTTP__ADMIN_PORT")
        with Serve(
            tmp_path, *issuer.settings, target=["--set=http.admin_port=0"], env=os.environ | env
        ) as gateway:
            token = TOKEN if name == "sidecar" else issuer.token("ada")
            for ending in ("", f".{NAMESPACE}", f".{NAMESPACE}.svc", f".{NAMESPACE}.svc.cluster.local:80"):
                assert call(gateway, headers=bearer(token) | {"host": service + ending}).is_success
            assert get(gateway, "/metrics").status_code == 404
    assert [each["targetPort"] for each in container.service["spec"]["ports"]] == ["http"]
    assert name == "replicas" or '"listening", "server": "my_server"' in gateway.log


def test_the_image_and_the_manifests_name_this_version():
    for file in (DEPLOY.parent / "Dockerfile", *DEPLOY.glob("kubernetes/*.yaml")):
        assert re.findall(r'(?:image\.version="|image: mcp-media-gateway:)([\w.]+)', file.read_text()) == [
            __version__
        ]


def test_the_alerts_use_only_metrics_that_exist(tmp_path):
    used = set(re.findall(r"(mcp_gateway_\w+?)(?:_bucket)?\b", (DEPLOY / "alerts.yaml").read_text()))
    with Serve(tmp_path) as gateway:
        declared = set(re.findall(r"# TYPE (\w+)", get(gateway, "/metrics").text))
    assert used
    assert used <= declared


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_the_alerts():
    subprocess.run(["promtool", "check", "rules", DEPLOY / "alerts.yaml"], check=True)


def test_the_image_pins_every_package_that_the_project_names():
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    extras = (
        each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra
    )
    named = {canonicalize_name(Requirement(each).name) for each in (*project["dependencies"], *extras)}
    pinned = {line.partition("==")[0] for line in (DEPLOY / "requirements.txt").read_text().splitlines()}
    assert named - pinned == {"mcp-media-gateway", "pywin32"}
