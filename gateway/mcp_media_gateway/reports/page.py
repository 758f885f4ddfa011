"""A report as one HTML page, which runs no script and loads nothing."""

import hashlib
import html
import re
from base64 import b64encode
from collections.abc import Iterable

from gateway_codecs import essence
from mcp_media_gateway.reports.blocks import Block
from mcp_media_gateway.reports.checkup import ServerReport
from mcp_media_gateway.reports.terminal import inert
from mcp_media_gateway.reports.trial import Pair

_STYLE = """
:root { color-scheme: light dark; --rule: #8884; --quiet: light-dark(#5c6370, #a3aab6) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1rem; font-weight: 500; color: var(--quiet) }
h2 { margin: 1.5rem 0 .75rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1.25rem; margin: 0 0 1.5rem }
h3 { margin: 2rem 0 .5rem; overflow-wrap: anywhere }
td dl { margin: .75rem 0 0; padding-left: .75rem; border-left: 3px solid var(--rule) }
figure p { max-height: 20rem; overflow-y: auto }
dt, th, .quiet { color: var(--quiet) }
dd, p { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }
.warning { color: light-dark(#8a5a00, #f0c05a) }
.error { color: light-dark(#b3261e, #ff8a80) }
table { width: 100%; table-layout: fixed; border-collapse: collapse }
th, td { padding: .75rem 1.25rem .75rem 0; border-bottom: 1px solid var(--rule) }
th, td { text-align: left; vertical-align: top }
figure { margin: 0 }
figure + figure { margin-top: .75rem }
img, audio, video { display: block; max-width: 100%; max-height: 28rem; margin-bottom: .5rem }
img { background: repeating-conic-gradient(#ddd 0 25%, #fff 0 50%) 0 0 / 16px 16px; color: #333 }
"""
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = (
    f"default-src 'none'; img-src data:; media-src data:; style-src 'sha256-{_STYLE_HASH}'; "
    "base-uri 'none'; form-action 'none'"
)
_HEADINGS = "<tr><th>The server sent</th><th>The client gets</th></tr>\n"
_MAX_TEXT_LENGTH = 50_000
_PLAYABLE = re.compile(r"(image|audio|video)/[a-z0-9.+-]+")
# In <img>, an SVG runs no script and loads nothing.
_ELEMENTS = {
    "image": '<img alt="A browser cannot show this image." src="{}">',
    "audio": '<audio controls src="{}"></audio>',
    "video": '<video controls src="{}"></video>',
}


def render(reports: Iterable[ServerReport]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>mcp-media-gateway check</title>\n<style>{_STYLE}</style>\n"
        f"<h1>mcp-media-gateway check</h1>\n{''.join(map(_section, reports))}</html>\n"
    )


def _text(text: str) -> str:
    return html.escape(inert(text))


def _facts(rows: Iterable[tuple[str, str]]) -> str:
    items = "".join(f'<dt>{name}</dt><dd class="{name}">{_text(text)}</dd>\n' for name, text in rows)
    return items and f"<dl>\n{items}</dl>\n"


def _section(report: ServerReport) -> str:
    section = f"<h2>{_text(report.heading)}</h2>\n{_facts(report.facts)}"
    for answer in report.answers:
        if trial := answer.result:
            rows = "".join(_row(pair, trial.remarks(index)) for index, pair in enumerate(trial.pairs))
            section += f"<h3>{_text(answer.heading)}</h3>\n{_facts(answer.facts)}"
            section += rows and f"<table>\n{_HEADINGS}{rows}</table>\n"
    return section


def _row(pair: Pair, remarks: list[tuple[str, str]]) -> str:
    before = _figure(pair.before) if pair.before else ""
    after = '<p class="quiet">unchanged</p>' if pair.is_unchanged else "".join(map(_figure, pair.after))
    nothing = '<p class="quiet">nothing</p>'
    return f"<tr><td>{before or nothing}{_facts(remarks)}</td><td>{after or nothing}</td></tr>\n"


def _figure(block: Block) -> str:
    player = ""
    # The true type may be the server's own label, so it is checked before it enters a URI.
    if block.data and (playable := _PLAYABLE.fullmatch(essence(block.true_type or ""))):
        player = _ELEMENTS[playable[1]].format(f"data:{playable[0]};base64,{b64encode(block.data).decode()}")
    caption = _text("\n".join(block.summary(_MAX_TEXT_LENGTH)))
    return f"<figure>{player}<p>{caption}</p></figure>"
