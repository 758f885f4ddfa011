"""Writes the verdicts of a full run into docs/compatibility.md."""

import json
import re

from tests.clients import costs
from tests.clients.cases import EVERYDAY, GROUPS
from tests.clients.programs import CLIENTS, HERE

PAGE = HERE.parents[1] / "docs/compatibility.md"
GENERATED = r"(?s)(<!-- make clients writes from here -->\n).*(<!-- to here -->)"


def pinned_versions():
    python = re.findall(r"([\w-]+)(?:\[.*\])?==(.+)", (HERE / "requirements.txt").read_text())
    return json.loads((HERE / "package.json").read_text())["dependencies"] | dict(python)


def markdown(heading, *rows):
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]]) + "\n"


def write(verdicts):
    """`verdicts` is by client, route and case. Of two routes through the gateway, the worse is shown."""

    def both(client, case):
        routes = dict(verdicts[client])
        return routes.pop("direct")[case], min(
            (each[case] for each in routes.values()), key=lambda each: each[:2]
        )

    def cell(client, case):
        if case not in verdicts[client]["direct"]:
            return "not run"
        before, after = (how if has_arrived else "no" for has_arrived, how, _ in both(client, case))
        return before if before == after else f"{before} → **{after}**"

    def totals(client):
        pairs = [both(client, case) for case in verdicts[client]["direct"]]
        arrived = [sum(pair[side][0] for pair in pairs) for side in (0, 1)]
        lost = sum(before[0] and not after[0] for before, after in pairs)
        return [*(f"{count} of {len(pairs)}" for count in arrived), str(lost)]

    versions = pinned_versions()
    heading = ["Client", "Version", "Arrives directly", "Through the gateway", "Lost by the gateway"]
    parts = [
        markdown(
            heading, *([each.title, versions[each.package], *totals(name)] for name, each in CLIENTS.items())
        )
    ]
    for group, cases in GROUPS.items():
        rows = ([case.title, *(cell(client, case.name) for client in CLIENTS)] for case in cases)
        parts += [
            f"### {group}\n",
            markdown(["The server sends", *(each.title for each in CLIENTS.values())], *rows),
        ]
    rows = (
        [case.title, *(costs.cell(*(each[2] for each in both(client, case.name))) for client in CLIENTS)]
        for case in EVERYDAY
    )
    parts += [
        "### What everyday results cost, in thousands of characters\n",
        markdown(["The server sends", *(each.title for each in CLIENTS.values())], *rows),
    ]
    PAGE.write_text(
        re.sub(GENERATED, lambda found: "\n".join([found[1], *parts, found[2]]), PAGE.read_text())
    )
