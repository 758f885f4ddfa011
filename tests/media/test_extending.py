"""The example in docs/extending.md, followed step by step in a copy of the package."""

import os
import plistlib
import re
import shutil
import sys
import textwrap
from pathlib import Path

import mcp_media_gateway
from tests.containers import zipped
from tests.harness import stored_uris
from tests.media.model import read_stored, under, words
from tests.samples import blob

RUN = "from mcp_media_gateway.cli import main; main()"
PAGE = Path(__file__).parents[2] / "docs/extending.md"


def test_one_reader_and_one_row_add_a_kind_of_file(tmp_path):
    source, package = Path(mcp_media_gateway.__file__).parent, tmp_path / "code/mcp_media_gateway"
    shutil.copytree(source, package, copy_function=shutil.copy)  # Wine 8 lacks the call that `copy2` makes
    example = re.search(r"(?s)## A kind of file.*?```python\n(.*?) *```", PAGE.read_text("utf-8"))[1]
    (package / "media/readers/plist.py").write_text(textwrap.dedent(example))
    table = package / "media/readers/__init__.py"
    row = "from mcp_media_gateway.media.readers.plist import Plist\n\nREADERS: list[Reader] = [\n    Plist(),"
    table.write_text(table.read_text().replace("READERS: list[Reader] = [", row))
    settings = plistlib.dumps({"keeper": "Ondine"}, fmt=plistlib.FMT_BINARY)
    start = f"import sys; sys.path[:0] = [{str(package.parent)!r}]; {RUN}"
    env = os.environ | {"PYTHONPATH": str(tmp_path / "none")}  # with one, workers search as the gateway does
    with under(tmp_path, "generic", program=[sys.executable, "-c", start], env=env) as gateway:
        assert '"keeper": "Ondine"' in words(gateway.blocks(blob(settings, None)))
        assert "the property list is corrupt" in words(gateway.blocks(blob(settings[:20], None)))
        [uri] = stored_uris(gateway.blocks(blob(zipped({"a.plist": settings}), None)))
        assert 'member "a.plist"' in words(read_stored(gateway, uri, find="ondine"))
