"""Queries as the gateway makes them, and their answers taken apart."""

from gateway_codecs import tables

CSV, JSON, PLAIN = "text/csv", "application/json", "text/plain"
MAX_BYTES = 5_000


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def overview(data, label=CSV, max_bytes=MAX_BYTES):
    return tables.overview(data=as_bytes(data), label=label, max_bytes=max_bytes)


def answer(data, sql, label=CSV, max_bytes=MAX_BYTES):
    return tables.query(data=as_bytes(data), sql=sql, label=label, max_bytes=max_bytes)


def ask(data, sql, label=CSV):
    """The last line, which is the row if there is one, and the warnings."""
    lines = answer(data, sql, label).splitlines()
    return lines[-1], " ".join(
        line.removeprefix("Warning: ") for line in lines if line.startswith("Warning: ")
    )
