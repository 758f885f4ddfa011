"""markitdown, kept loaded: a line of JSON with a path in, and one with the seconds and the text out.

The text is null for a file that it has no converter for. The first file's time includes loading the library,
as the gateway's first includes starting a worker.
"""

import json
import sys
import time
from importlib import import_module

converter = None
for line in sys.stdin:
    began = time.perf_counter()
    markitdown = import_module("markitdown")  # not installed where types are checked
    converter = converter or markitdown.MarkItDown(enable_plugins=False)
    try:
        text = converter.convert_local(json.loads(line)).markdown
    except markitdown.UnsupportedFormatException:
        text = None
    print(json.dumps([time.perf_counter() - began, text]), flush=True)
