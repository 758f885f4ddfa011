"""Documents, tables, logs and containers, made from a seed in ordinary English words."""

import csv
import datetime
import io
import random
import sqlite3
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.message import EmailMessage

import duckdb
import msgspec

from benchmarks import install
from benchmarks.bench import Bench
from benchmarks.client import Json
from benchmarks.processes import ROOT

CITIES = ("Porto", "Lisbon", "Faro", "Braga", "Coimbra", "Aveiro", "Evora", "Viseu")

_ROLES = (
    "supplier, customer, board, auditor, site manager, landlord, carrier, finance team, insurer, engineer"
)
_VERBS = "reviews, approves, records, extends, reports, checks, renews, signs, updates, keeps, sends, pays"
_THINGS = (
    "notice, period, budget, contract, delivery, invoice, warranty, schedule, deposit, policy, key, fee, "
    "inspection, forecast, licence, penalty, backup, launch, price, access, training, storage, claim, audit"
)
_TIMES = (
    "each quarter, before the end of the month, within ten working days, when the terms change, on request, "
    "after a written warning, unless both parties agree otherwise, at the yearly meeting, without delay"
)


@dataclass
class Section:
    """A page of a PDF, a slide, or what follows a heading."""

    title: str
    paragraphs: list[str]
    table: list[list[str]]
    picture: str = ""


def _pick(chance: random.Random, choices: str) -> str:
    return chance.choice(choices.split(", "))


def prose(chance: random.Random, sentences: int) -> str:
    """It uses the words that the questions search for, so that a search has something to tell apart."""
    return " ".join(
        f"The {_pick(chance, _ROLES)} {_pick(chance, _VERBS)} the {_pick(chance, _THINGS)} "
        f"and the {_pick(chance, _THINGS)} {_pick(chance, _TIMES)}."
        for _ in range(sentences)
    )


def sections(chance: random.Random, count: int, paragraphs: int = 6, sentences: int = 5) -> list[Section]:
    """Every fourth has a table."""

    def section(number: int) -> Section:
        title = f"{number}. {_pick(chance, _THINGS).title()} and {_pick(chance, _THINGS)}"
        rows = [[city, *(str(chance.randrange(100, 999)) for _ in range(3))] for city in CITIES[:5]]
        table = [["Site", "Staff", "Units", "Returns"], *rows] if number % 4 == 0 else []
        return Section(title, [prose(chance, sentences) for _ in range(paragraphs)], table)

    return [section(number) for number in range(1, count + 1)]


def slides(chance: random.Random, count: int) -> list[Section]:
    return sections(chance, count, paragraphs=6, sentences=1)


def written(bench: Bench, format: str, content: Sequence[Section] | Mapping[str, list[Json]]) -> bytes:
    file = bench.folder / f"written.{format}"
    writer = [
        str(install.peer(install.HELPERS) / "python"),
        "-I",
        str(ROOT / "benchmarks/helpers/writers.py"),
    ]
    subprocess.run([*writer, str(file)], input=msgspec.json.encode(content), check=True)
    return file.read_bytes()


def web_page(content: Sequence[Section]) -> bytes:
    def html(section: Section) -> str:
        paragraphs = "".join(f'<p class="body-text">{each}</p>' for each in section.paragraphs)
        rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in section.table)
        table = f"<table>{rows}</table>" if rows else ""
        return f"<section><h2>{section.title}</h2>{paragraphs}{table}</section>\n"

    style = "".join(f".column-{number} {{ margin: {number}px }}\n" for number in range(500))
    head = f"<head><title>Help centre</title><style>{style}</style></head>"
    return f"<!doctype html><html>{head}<body>{''.join(map(html, content))}</body></html>".encode()


def orders(chance: random.Random, count: int) -> list[Json]:
    return [
        {
            "id": 100_001 + number,
            "day": str(datetime.date(2026, 1, 1) + datetime.timedelta(number * 365 // count)),
            "customer": f"C{chance.randrange(300):03}",
            "city": chance.choice(CITIES),
            "status": chance.choices(("paid", "open", "refunded"), (80, 12, 8))[0],
            "amount": round(chance.lognormvariate(4, 1), 2),
            "tracking": f"PT{chance.randrange(10**8):08}",
        }
        for number in range(count)
    ]


def as_csv(records: Sequence[Json], delimiter: str = ",") -> bytes:
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue().encode()


def as_parquet(bench: Bench, records: Sequence[Json]) -> bytes:
    source, target = bench.folder / "rows.csv", bench.folder / "rows.parquet"
    source.write_bytes(as_csv(records))
    duckdb.read_csv(str(source)).write_parquet(str(target))
    return target.read_bytes()


def as_sqlite(tables: Mapping[str, Sequence[Json]]) -> bytes:
    with closing(sqlite3.connect(":memory:")) as database:
        for name, records in tables.items():
            database.execute(f"CREATE TABLE {name} ({', '.join(records[0])})")
            database.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(records[0])})", records)
        database.commit()
        return database.serialize()


def log_lines(chance: random.Random, count: int) -> list[str]:
    start = datetime.datetime(2026, 3, 1)
    return [
        f"{start + datetime.timedelta(seconds=number):%FT%T} INFO GET /{_pick(chance, _THINGS)}/"
        f"{chance.randrange(9999)} 200 in {chance.randrange(3, 400)} ms"
        for number in range(count)
    ]


def zipped(members: Mapping[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def mail(subject: str, body: str, attachments: Mapping[str, bytes]) -> bytes:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "office@example.com", "legal@example.com", subject
    message["Date"] = "Mon, 02 Mar 2026 09:00:00 +0000"
    message.set_content(body)
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()
