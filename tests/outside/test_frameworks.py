"""The manual's lines for each agent framework, against a scripted model."""

import subprocess
import sys

import pytest

from tests.embedded.examples import ROOT

pytestmark = pytest.mark.outside


@pytest.mark.parametrize("framework", ["openai-agents", "pydantic-ai"])
def test_the_model_reads_a_file_through_a_gateway_in_the_agents_process(framework, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*isolated, sys.executable, "-m", "tests.embedded.agents", framework, str(tmp_path)]
    subprocess.run(command, cwd=ROOT, check=True)
