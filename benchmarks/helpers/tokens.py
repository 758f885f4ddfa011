"""Count o200k_base tokens: a line with a JSON string in, and a line with its count out."""

import json
import sys

import bpe_openai  # type: ignore[import-not-found, import-untyped, unused-ignore]

_PART = 100_000  # characters; the library refuses a long text

if __name__ == "__main__":
    encoding = bpe_openai.get_encoding("o200k_base")
    for line in sys.stdin:
        text = json.loads(line)
        parts = (text[start : start + _PART] for start in range(0, len(text), _PART))
        print(sum(len(encoding.encode(part)) for part in parts), flush=True)
