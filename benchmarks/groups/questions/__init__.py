"""Questions about files of every kind: how many are answered, and at how many tokens.

about_documents, about_tables   the files, the questions and their true answers
routes, judge                   each contestant's calls and their tokens; whether a reply holds the answer
"""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from benchmarks import contestants, converters
from benchmarks.bench import Bench
from benchmarks.contestants import GATEWAY, GENERIC, JMUNCH, STDIO
from benchmarks.converters import MARKITDOWN
from benchmarks.groups.questions import about_documents, about_tables, routes
from benchmarks.groups.questions.values import Outcome, Source, Verdict
from benchmarks.tables import Row, Table

Outcomes = dict[str, Outcome]
"""One contestant's, by question."""

_LOW_LIMIT = "gateway, low limit"
_LOW_LIMIT_OPTIONS = (*GENERIC, "--set", "limits.text_bytes=8000")  # where jmunch-mcp steps in


def measure(bench: Bench) -> Iterator[Table]:
    sources = [*about_documents.sources(bench), *about_tables.sources(bench)]
    own_texts = [each for each in sources if not each.mime]
    tables = [each for each in sources if each.as_json]
    outcomes: dict[str, Outcomes] = {}
    definitions: dict[str, int] = {}
    with ExitStack() as stack:
        meter = routes.Meter(stack.enter_context(converters.tokenizer(bench)))
        proxies = [
            (GATEWAY, GATEWAY, GENERIC, routes.through_gateway, sources),
            (_LOW_LIMIT, GATEWAY, _LOW_LIMIT_OPTIONS, routes.through_gateway, own_texts),
            *(
                [(JMUNCH, contestants.JMUNCH_SUMMARIES, (), routes.through_jmunch, tables)]
                if bench.has_peers
                else []
            ),
        ]
        for column, name, options, route, asked in proxies:
            with contestants.start(bench, name, STDIO, options) as started:
                definitions[column] = meter.definitions(started.client)
                outcomes[column] = _ask(partial(route, bench, started.client, meter), asked)
        if bench.has_peers:
            convert = stack.enter_context(converters.markitdown(bench))
            outcomes[MARKITDOWN] = _ask(partial(routes.through_markitdown, bench, convert, meter), sources)
    if bench.transcript:
        bench.transcript.write_text("\n".join(meter.transcript))
    yield _answers(outcomes, definitions)
    if bench.has_peers:
        yield _shares(outcomes)
    yield _each_question(outcomes)


def _ask(route: Callable[[Source], list[Outcome]], sources: Sequence[Source]) -> Outcomes:
    return {
        f"{source.name}: {question.text}": outcome
        for source in sources
        for question, outcome in zip(source.questions, route(source), strict=True)
    }


def _answers(outcomes: Mapping[str, Outcomes], definitions: Mapping[str, int]) -> Table:
    table = Table(
        "Questions answered",
        'With "rows only", the rows came back and the model would have to count, add or sort them itself. '
        "Tool definitions are in tokens, and are not part of any other figure.",
    )
    for name, each in outcomes.items():
        verdicts = [outcome.verdict for outcome in each.values()]
        counts = {verdict.value: verdicts.count(verdict) for verdict in Verdict}
        table.rows[name] = {"asked": len(each), **counts, "tool definitions": definitions.get(name, 0)}
    return table


def _shares(outcomes: Mapping[str, Outcomes]) -> Table:
    ours, markitdown, jmunch = outcomes[GATEWAY], outcomes[MARKITDOWN], outcomes[JMUNCH]
    own_texts = outcomes[_LOW_LIMIT]
    on_files = {key: each for key, each in ours.items() if key not in own_texts}
    on_texts = {key: ours[key] for key in own_texts}
    either, answered = (Verdict.ANSWERED, Verdict.ROWS_ONLY), (Verdict.ANSWERED,)
    rows = {
        "markitdown, answered or rows only": _share(ours, markitdown, either),
        "markitdown, answered": _share(ours, markitdown, answered),
        "jmunch-mcp, answered": _share(ours, jmunch, answered),
        "jmunch-mcp, answered, files": _share(on_files, jmunch, answered),
        "jmunch-mcp, answered or rows only, files": _share(on_files, jmunch, either),
        "jmunch-mcp, answered, own text": _share(on_texts, jmunch, answered),
        "jmunch-mcp, answered, own text, low limit": _share(own_texts, jmunch, answered),
    }
    caption = (
        "Tokens for the questions that the gateway answers and the rival has the named verdict on. A ratio "
        "is the gateway's tokens over the rival's. Each question pays for its first view, but in the last "
        "column a file's questions share one."
    )
    return Table("Tokens against each rival", caption, rows)


def _share(ours: Outcomes, theirs: Outcomes, verdicts: Sequence[Verdict]) -> Row:
    pairs = [
        (ours[key], each)
        for key, each in theirs.items()
        if each.verdict in verdicts and key in ours and ours[key].verdict is Verdict.ANSWERED
    ]
    if not pairs:
        return {"questions": 0}
    gateway, rival = zip(*pairs, strict=True)
    totals = [sum(each.tokens for each in side) for side in (gateway, rival)]
    return {
        "questions": len(pairs),
        GATEWAY: totals[0],
        "rival": totals[1],
        "ratio": totals[0] / totals[1],
        "ratio, median": statistics.median(one.tokens / other.tokens for one, other in pairs),
        "ratio, one view a file": _with_shared_views(gateway) / _with_shared_views(rival),
    }


def _with_shared_views(outcomes: Sequence[Outcome]) -> int:
    views = {name: tokens for each in outcomes for name, tokens in each.views.items()}
    return sum(views.values()) + sum(each.further for each in outcomes)


def _each_question(outcomes: Mapping[str, Outcomes]) -> Table:
    table = Table("Each question", "Tokens: the first view, and then all further calls and their replies.")
    for name, each in outcomes.items():
        for question, outcome in each.items():
            cell = f"{outcome.tokens - outcome.further:,}" + (
                f" + {outcome.further:,}" if outcome.further else ""
            )
            if outcome.verdict is not Verdict.ANSWERED:
                cell = f"{outcome.verdict.value}, {cell}" if outcome.views else "cannot read it"
            table.rows.setdefault(question, {})[name] = cell
    return table
