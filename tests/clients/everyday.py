"""What a coding session gets all day: logs, source, manifests and notebooks."""

import io
import json
import random

from PIL import Image

from tests.clients.media import SENTENCE, chart, prose
from tests.samples import b64, encoded, noisy


def log(size):
    """A test run, whose last line is the one that matters."""
    lines = "".join(
        f"10:{n // 60 % 60:02}:{n % 60:02} ok test_case_{n} passed in {n % 97} ms\n"
        for n in range(size // 30)
    )
    return f"{lines[: lines.rindex(chr(10), 0, size) + 1]}FAILED: {SENTENCE}\n"


def icon(seed):
    return f"data:image/png;base64,{b64(noisy('PNG', 16, 16, seed))}"


def stylesheet():
    rules = (f'.icon-{n} {{\n  background: url("{icon(n)}");\n  width: 16px;\n}}\n' for n in range(25))
    return f"/* {SENTENCE} */\n{''.join(rules)}"


def page_with_favicon():
    return f'<html>\n<link rel="icon" href="{icon(0)}">\n<body>\n{prose(57_000)}</body>\n</html>\n'


def script_with_source_map():
    source = "".join(f"export const limit{n} = {n};\n" for n in range(150))
    mapping = json.dumps({"version": 3, "sources": ["limits.ts"], "sourcesContent": [source]})
    return (
        f"// {SENTENCE}\n{source}//# sourceMappingURL=data:application/json;base64,{b64(mapping.encode())}\n"
    )


def secret_manifest():
    settings = "".join(f"option_{n} = some value, number {n}\n" for n in range(60))
    manifest = {"kind": "Secret", "metadata": {"name": "app", "note": SENTENCE}, "type": "Opaque"}
    return json.dumps(manifest | {"data": {"app.conf": b64(settings.encode())}}, indent=2)


def diff():
    hunks = (f'@@ -{n},2 +{n},2 @@\n-    return "old {n}"\n+    return "new\\t{n}"\n' for n in range(400))
    return f"--- a/lamp.py\n+++ b/lamp.py\n{''.join(hunks)}+# {SENTENCE}\n"


def records(count):
    chance = random.Random(count)
    rows = [
        {"id": n, "status": "ok", "amount": chance.randrange(999), "url": f"/r/{n}"} for n in range(count)
    ]
    rows[count // 2]["status"] = SENTENCE
    return json.dumps(rows)


def small_plot(number):
    """Of about 5 kB."""
    drawn = chart(300 + number, 200)
    drawn.paste(Image.open(io.BytesIO(noisy("PNG", 32, 32, number))))
    return encoded(drawn, "PNG")


def notebook():
    plots = (b64(small_plot(n)) for n in range(10))
    cells = [
        {"source": [f"plot({n})"], "outputs": [{"data": {"image/png": plot}}]} for n, plot in enumerate(plots)
    ]
    return json.dumps({"nbformat": 4, "cells": [{"source": [SENTENCE]}, *cells]}, indent=1)
