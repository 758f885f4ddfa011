import os
from pathlib import Path

import pytest


@pytest.fixture
def planted(monkeypatch):
    """Workers, also those of gateways that the test starts, can run what `planted/jobs.py` holds."""
    folder = str(Path(__file__).with_name("planted"))
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")])))
