"""Each contestant's way from a file to an answer, and the tokens that a model pays along it."""

import io
import json
import math
from collections.abc import Callable
from typing import Any

from PIL import Image

from benchmarks import results
from benchmarks.bench import Bench
from benchmarks.client import Client, Json
from benchmarks.groups.questions import judge
from benchmarks.groups.questions.values import Outcome, Question, Source, Verdict

_PIXELS_A_TOKEN = 750  # as Anthropic estimates a picture's cost


class Meter:
    """Counts what a model reads and writes, and keeps a transcript of it."""

    def __init__(self, count: Callable[[str], Any]) -> None:
        self._count = count
        self.transcript: list[str] = []

    def written(self, value: object) -> int:
        return self._text(json.dumps(value, separators=(",", ":"), ensure_ascii=False))

    def read(self, reply: Json) -> int:
        sizes = (Image.open(io.BytesIO(file)).size for file in results.files_in(reply))
        pictures = sum(math.ceil(width * height / _PIXELS_A_TOKEN) for width, height in sizes)
        others = [block for block in reply["content"] if block["type"] not in ("text", "image")]
        return self._text(results.text_in(reply)) + pictures + sum(map(self.written, others))

    def definitions(self, client: Client) -> int:
        """Of the tools that a proxy adds to the server's own."""
        tools = client.ask("tools/list", {})[1]["tools"]
        return self.written([tool for tool in tools if tool["name"] != results.TOOL])

    def call(self, client: Client, params: Json) -> tuple[Json, int]:
        """The reply, which may be an error, and the tokens of both directions."""
        client.send("tools/call", params)
        reply: Json = client.receive().response()["result"]
        return reply, self.written(params) + self.read(reply)

    def _text(self, text: str) -> int:
        tokens = int(self._count(text))
        self.transcript.append(f"---- {tokens} tokens\n{text[:8000]}")
        return tokens


def through_gateway(bench: Bench, client: Client, meter: Meter, source: Source) -> list[Outcome]:
    if source.mime:
        sent = results.media(source.data, source.mime, source.name)
    else:
        sent = results.text(source.data.decode())
    view = client.ask("tools/call", bench.offer(source.name, sent))[1]
    views, tool = {source.name: meter.read(view)}, results.reading_tool(client)

    def ask(question: Question) -> Outcome:
        if question.arguments is None or (not question.rows and judge.holds(view, question.answer)):
            return Outcome(judge.verdict(question, view, is_computed=True), views)
        arguments = {"uri": results.stored_uri(view), **question.arguments}
        reply, tokens = meter.call(client, {"name": tool, "arguments": arguments})
        return Outcome(judge.verdict(question, reply, is_computed=True), views, tokens)

    return list(map(ask, source.questions))


def through_jmunch(bench: Bench, client: Client, meter: Meter, source: Source) -> list[Outcome]:
    def ask(question: Question) -> Outcome:
        views, handles, further, verbs = {}, {}, 0, question.verbs or ()
        for table in dict.fromkeys(["data", *(verb.table for verb in verbs)]):
            name = f"{source.name} {table}"
            reply = client.ask(
                "tools/call", bench.offer(name, results.text(json.dumps(source.as_json[table])))
            )[1]
            views[name] = meter.read(reply)
            handles[table] = json.loads(results.text_in(reply))["result"]["handle"]
        for verb in verbs:
            arguments = {"handle": handles[verb.table], **verb.arguments}
            reply, tokens = meter.call(client, {"name": f"jmunch_{verb.name}", "arguments": arguments})
            further += tokens
        # A slice of many rows leaves the counting to the model.
        is_computed = not verbs or verbs[-1].arguments.get("max_rows", 1) == 1
        return Outcome(judge.verdict(question, reply, is_computed=is_computed), views, further)

    return list(map(ask, source.questions))


def through_markitdown(
    bench: Bench, convert: Callable[[str], Any], meter: Meter, source: Source
) -> list[Outcome]:
    """It gives all of the text at once. A server's own text needs no converting, and is read as it is."""
    text: str | None
    if source.mime:
        (file := bench.folder / source.name).write_bytes(source.data)
        _, text = convert(str(file))
    else:
        text = source.data.decode()
    if text is None:
        return [Outcome(Verdict.MISSED, {})] * len(source.questions)
    reply = results.text(text)
    views = {source.name: meter.read(reply)}
    return [Outcome(judge.verdict(each, reply, is_computed=False), views) for each in source.questions]
