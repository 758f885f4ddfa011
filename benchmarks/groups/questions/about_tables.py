"""Tables and JSON in each form, and questions whose answers are computed here, in plain Python."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import msgspec

from benchmarks import files
from benchmarks.bench import Bench
from benchmarks.client import Json
from benchmarks.groups.questions.values import Question, Source, Verb

Orders = Sequence[Json]

_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def sources(bench: Bench) -> Iterator[Source]:
    chance, encode = random.Random(bench.seed), msgspec.json.encode
    customers = [{"customer": f"C{n:03}", "vat": f"VAT{chance.randrange(10**7)}"} for n in range(300)]

    def source(
        name: str,
        mime: str | None,
        count: int,
        write: Callable[[list[Json]], bytes],
        *asks: Callable[[Orders], Question],
    ) -> Source:
        orders = files.orders(chance, count)
        questions = [ask(orders) for ask in asks]
        return Source(name, mime, write(orders), questions, {"data": orders, "customers": customers})

    def workbook(orders: list[Json]) -> bytes:
        return files.written(bench, "xlsx", {"orders": orders, "customers": customers})

    def database(orders: list[Json]) -> bytes:
        return files.as_sqlite({"orders": orders, "customers": customers})

    def page(orders: list[Json]) -> bytes:
        return encode({"page": 1, "orders": orders})

    def lines(orders: list[Json]) -> bytes:
        return b"".join(encode(each) + b"\n" for each in orders)

    def parquet(orders: list[Json]) -> bytes:
        return files.as_parquet(bench, orders)

    def join(orders: Orders) -> Question:
        return _join(orders, customers)

    yield source("orders.csv", "text/csv", 12_000, files.as_csv, _size, _two_conditions, _sum, _lookup)
    yield source("export.csv", "text/csv", 2000, _as_excel_saves_it_in_europe, _sum, _largest)
    yield source("orders.xlsx", _WORKBOOK, 3000, workbook, _sum, _largest, join)
    yield source("orders.json", "application/json", 3000, page, _count, _lookup, _month)
    yield source("orders.jsonl", "application/x-ndjson", 3000, lines, _average, _busiest)
    yield source("orders.parquet", "application/vnd.apache.parquet", 12_000, parquet, _count, _largest)
    yield source("shop.sqlite", "application/vnd.sqlite3", 3000, database, _average, join)
    yield _tree(chance)
    yield source("own JSON text", None, 3000, page, _count, _lookup)
    yield source("own CSV text", None, 3000, files.as_csv, _sum, _largest)


def _as_excel_saves_it_in_europe(orders: Orders) -> bytes:
    """With a BOM, semicolons, decimal commas and CRLF."""
    return b"\xef\xbb\xbf" + files.as_csv(orders, ";").replace(b".", b",").replace(b"\n", b"\r\n")


def _marks(orders: Orders) -> list[str]:
    return [each["tracking"] for each in orders]


def _where(orders: Orders, **values: str) -> Orders:
    return [each for each in orders if values.items() <= each.items()]


def _aggregate(op: str, **arguments: str) -> list[Verb]:
    return [Verb("aggregate", {"op": op, **arguments})]


def _slice(selector: str, table: str = "data", **arguments: int) -> Verb:
    return Verb("slice", {"selector": selector, **arguments}, table)


def _size(orders: Orders) -> Question:
    return Question("How many orders are there?", len(orders), None, [], _marks(orders))


def _count(orders: Orders) -> Question:
    rows, sql = _where(orders, status="refunded"), "SELECT count(*) FROM data WHERE status = 'refunded'"
    verbs = _aggregate("count", group_by="status")
    return Question("How many were refunded?", len(rows), {"sql": sql}, verbs, _marks(rows))


def _two_conditions(orders: Orders) -> Question:
    rows, where = _where(orders, city="Porto", status="refunded"), "city = 'Porto' AND status = 'refunded'"
    arguments, verbs = {"sql": f"SELECT count(*) FROM data WHERE {where}"}, [_slice(where, max_rows=1000)]
    return Question("How many from Porto were refunded?", len(rows), arguments, verbs, _marks(rows))


def _sum(orders: Orders) -> Question:
    rows, sql = _where(orders, city="Faro"), "SELECT sum(amount) FROM data WHERE city = 'Faro'"
    total, verbs = sum(each["amount"] for each in rows), _aggregate("sum", field="amount", group_by="city")
    return Question("What is Faro's total?", total, {"sql": sql}, verbs, _marks(rows))


def _average(orders: Orders) -> Question:
    mean, verbs = sum(each["amount"] for each in orders) / len(orders), _aggregate("avg", field="amount")
    arguments = {"sql": "SELECT avg(amount) FROM data"}
    return Question("What is the average amount?", mean, arguments, verbs, _marks(orders))


def _month(orders: Orders) -> Question:
    rows = [each for each in orders if each["day"].startswith("2026-03")]
    where = "day BETWEEN '2026-03-01' AND '2026-03-31'"
    arguments, verbs = {"sql": f"SELECT sum(amount) FROM data WHERE {where}"}, [_slice(where, max_rows=1000)]
    total = sum(each["amount"] for each in rows)
    return Question("What is the total for March?", total, arguments, verbs, _marks(rows))


def _largest(orders: Orders) -> Question:
    largest = max(orders, key=lambda each: each["amount"])["id"]
    arguments = {"sql": "SELECT id FROM data ORDER BY amount DESC LIMIT 1"}
    verbs = [_slice("1 ORDER BY amount DESC", max_rows=1)]
    return Question("Which order is the largest?", largest, arguments, verbs, _marks(orders))


def _busiest(orders: Orders) -> Question:
    [(_, most)] = Counter(each["city"] for each in orders).most_common(1)
    arguments = {"sql": "SELECT city, count(*) FROM data GROUP BY 1 ORDER BY 2 DESC LIMIT 1"}
    verbs = _aggregate("count", group_by="city")
    return Question("How many orders has the busiest city?", most, arguments, verbs, _marks(orders))


def _lookup(orders: Orders) -> Question:
    order = orders[len(orders) * 3 // 5]
    arguments = {"sql": f"SELECT tracking FROM data WHERE id = {order['id']}"}
    verbs = [_slice(f"id = {order['id']}")]
    return Question("What is a given order's tracking number?", order["tracking"], arguments, verbs)


def _join(orders: Orders, customers: Sequence[Json]) -> Question:
    order = orders[len(orders) * 2 // 5]
    [customer] = _where(customers, customer=order["customer"])
    sql = f"SELECT vat FROM orders JOIN customers USING (customer) WHERE id = {order['id']}"
    verbs = [_slice(f"id = {order['id']}"), _slice(f"customer = '{order['customer']}'", "customers")]
    return Question(
        "What is the VAT number of a given order's customer?", customer["vat"], {"sql": sql}, verbs
    )


def _tree(chance: random.Random) -> Source:
    """JSON that is no table."""

    def service() -> Json:
        limits = {"cpu": chance.randint(1, 8), "memory": f"{chance.randint(1, 32)}Gi"}
        return {
            "image": f"app:{chance.randbytes(5).hex()}",
            "limits": limits,
            "about": files.prose(chance, 1),
        }

    services = {f"service{number:03}": service() for number in range(600)}
    services["service217"]["frozen"] = ticket = f"ticket {chance.randrange(10**5)}"
    tree = {"version": 3, "cluster": {"region": "eu-west", "services": services}}
    query = {"sql": "SELECT image FROM data WHERE key = 'service431'"}
    image, frozen = [_slice("$..service431.image")], [_slice("$..frozen")]
    questions = [
        Question("Which image does service431 run?", services["service431"]["image"], query, image),
        Question("Why is one service frozen?", ticket, {"find": "frozen"}, frozen),
    ]
    data = msgspec.json.format(msgspec.json.encode(tree))
    return Source("cluster.json", "application/json", data, questions, {"data": tree})
