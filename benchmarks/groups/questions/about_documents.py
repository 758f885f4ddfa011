"""Documents, a log and containers, with facts planted in them, and the questions that ask for those."""

import random
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

from benchmarks import files, samples
from benchmarks.bench import Bench
from benchmarks.files import Section
from benchmarks.groups.questions.values import Question, Source

_OFFICE = "application/vnd.openxmlformats-officedocument"


def sources(bench: Bench) -> Iterator[Source]:
    for make in (_pdf, _docx, _pptx, _web_page, _log, _archive, _mail):
        yield make(bench, random.Random(f"{bench.seed} {make.__name__}"))


def _code(chance: random.Random) -> str:
    return f"{''.join(chance.choices('BCDFGHKMNPRSTVZ', k=2))}-{chance.randrange(1000, 9999)}"


def _plant(chance: random.Random, content: list[Section], sentence: str, paragraph: int = 2) -> int:
    """Add a sentence somewhere after the first quarter, and return that section's number."""
    index = chance.randrange(len(content) // 4, len(content))
    content[index].paragraphs[paragraph] += f" {sentence}"
    return index + 1


def _fact(chance: random.Random, content: list[Section], sentence: str, paragraph: int = 2) -> str:
    """Plant a sentence with a new code in it, and return the code."""
    _plant(chance, content, sentence.format(code := _code(chance)), paragraph)
    return code


def _table_row(chance: random.Random, content: list[Section], site: str) -> str:
    table = chance.choice([each.table for each in content[len(content) // 4 :] if each.table])
    table.append([site, str(chance.randrange(100, 999)), units := str(chance.randrange(10**4, 10**5)), "0"])
    return units


def _chart(bench: Bench, chance: random.Random, section: Section) -> bytes:
    """Bars whose figures stand nowhere in the text."""
    image = Image.new("RGB", (800, 450), "white")
    draw = ImageDraw.Draw(image)
    for index, city in enumerate(files.CITIES[:5]):
        left, height = 40 + 150 * index, chance.randrange(80, 380)
        draw.rectangle((left, 440 - height, left + 120, 440), f"#{chance.randbytes(3).hex()}")
        draw.text((left, 410 - height), f"{city} {height}", "black", ImageFont.load_default(20))
    (file := bench.folder / "chart.png").write_bytes(samples.encoded(image, "PNG"))
    section.picture = str(file)
    return file.read_bytes()


def _pdf(bench: Bench, chance: random.Random) -> Source:
    content = files.sections(chance, 120)
    notice = f"{chance.randrange(31, 99)} days"
    _plant(chance, content, f"The notice period is {notice}.")
    penalty = _fact(chance, content, "For a delivery that comes late, the carrier owes penalty {}.")
    page = _plant(chance, content, f"This page was approved under stamp {(stamp := _code(chance))}.")
    units, chart = _table_row(chance, content, "Setubal"), _chart(bench, chance, content[70])
    questions = [
        Question("How long is the notice period?", notice, {"find": "notice period"}),
        Question("What is the penalty for late delivery?", penalty, {"find": "late delivery penalty"}),
        Question("Which stamp is on a given page?", stamp, {"page": page}),
        Question("How many units has Setubal?", units, {"find": "Setubal"}),
        Question("What does the chart show?", chart, {"picture": 1}),
    ]
    return Source("contract.pdf", "application/pdf", files.written(bench, "pdf", content), questions)


def _docx(bench: Bench, chance: random.Random) -> Source:
    content = files.sections(chance, 60)
    form = _fact(chance, content, "Travel expenses are claimed on form {}.")
    locker = _fact(chance, content, "The spare key of the server room is kept in locker {}.")
    units, chart = _table_row(chance, content, "Leiria"), _chart(bench, chance, content[40])
    questions = [
        Question("What is chapter 12 called?", content[11].title, {"find": "12."}),
        Question("Which form is for travel expenses?", form, {"find": "travel expenses"}),
        Question("Where is the server room's key?", locker, {"find": "server room key"}),
        Question("How many units has Leiria?", units, {"find": "Leiria"}),
        Question("What does the chart show?", chart, {"picture": 1}),
    ]
    data = files.written(bench, "docx", content)
    return Source("handbook.docx", f"{_OFFICE}.wordprocessingml.document", data, questions)


def _pptx(bench: Bench, chance: random.Random) -> Source:
    content = files.slides(chance, 100)
    name = _fact(chance, content, "The launch has the code name {}.")
    room = _fact(chance, content, "Remind them that the demo is in room {}.", paragraph=-1)
    slide = _plant(chance, content, f"Decision {(decision := _code(chance))} was taken.")
    questions = [
        Question("What is the launch's code name?", name, {"find": "code name"}),
        Question("Where is the demo, by the speaker's notes?", room, {"find": "demo"}),
        Question("Which decision is on a given slide?", decision, {"page": slide}),
    ]
    data = files.written(bench, "pptx", content)
    return Source("review.pptx", f"{_OFFICE}.presentationml.presentation", data, questions)


def _web_page(bench: Bench, chance: random.Random) -> Source:
    content = files.sections(chance, 40)
    voucher = _fact(chance, content, "Students get free shipping with voucher {}.")
    units = _table_row(chance, content, "Guarda")
    questions = [
        Question("Which voucher gives free shipping?", voucher, {"find": "free shipping"}),
        Question("How many units has Guarda?", units, {"find": "Guarda"}),
    ]
    return Source("help.html", "text/html", files.web_page(content), questions)


def _log(bench: Bench, chance: random.Random) -> Source:
    lines, volume, status = files.log_lines(chance, 10_000), _code(chance), _code(chance)
    first, *late = chance.sample(range(1000, 9000), chance.randrange(40, 90))
    lines[first] = f"{lines[first][:19]} ERROR volume {volume} is full"
    for index in late:
        lines[index] = f"{lines[index][:19]} WARN upstream timed out on job{index}"
    lines.append(f"{lines[-1][:19]} INFO stopped with status {status}")
    jobs = [f"job{index}" for index in late]
    questions = [
        Question("What was the error?", f"volume {volume} is full", {"find": "ERROR"}),
        Question(
            "How often did the upstream time out?", f"{len(late)} hits", {"find": "timed out"}, rows=jobs
        ),
        Question("With which status did it stop?", status, {"find": "stopped"}),
    ]
    return Source("service.log", "text/plain", "\n".join(lines).encode(), questions)


def _archive(bench: Bench, chance: random.Random) -> Source:
    policy, orders, host = files.sections(chance, 15), files.orders(chance, 2000), _code(chance)
    vault = _fact(chance, policy, "Backup tapes go to vault {}.")
    members = {f"notes/week-{week:02}.txt": files.prose(chance, 40).encode() for week in range(1, 21)} | {
        "docs/policy.docx": files.written(bench, "docx", policy),
        "data/orders.csv": files.as_csv(orders),
        "config/app.toml": f'[database]\nhost = "{host}"\nport = 5432\n'.encode(),
    }
    still_open = [each["tracking"] for each in orders if each["status"] == "open"]
    count = {"member": "data/orders.csv", "sql": "SELECT count(*) FROM data WHERE status = 'open'"}
    questions = [
        Question("Which database host is configured?", host, {"member": "config/app.toml"}),
        Question("Where do backup tapes go?", vault, {"find": "backup tapes"}),
        Question("How many orders are open?", len(still_open), count, rows=still_open),
    ]
    return Source("project.zip", "application/zip", files.zipped(members), questions)


def _mail(bench: Bench, chance: random.Random) -> Source:
    lease, case = files.sections(chance, 20), _code(chance)
    account = _fact(chance, lease, "The deposit is held in account {}.")
    body = f"Please find the lease attached. Our case number is {case}.\n\n{files.prose(chance, 6)}"
    questions = [
        Question("What is the case number?", case),
        Question("Which account holds the deposit, by the attachment?", account, {"find": "deposit account"}),
    ]
    data = files.mail("The new lease", body, {"lease.pdf": files.written(bench, "pdf", lease)})
    return Source("lease.eml", "message/rfc822", data, questions)
