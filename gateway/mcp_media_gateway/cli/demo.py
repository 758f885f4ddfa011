"""`demo`: a faulty server, with and without the gateway."""

import sys
from argparse import Namespace
from tempfile import TemporaryDirectory

import anyio

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.errors import first_of


def main(args: Namespace) -> int:
    if args.server:
        from mcp_media_gateway.demo.server import server

        server.run()
        return 0

    from mcp import MCPError

    from mcp_media_gateway.demo import tour
    from mcp_media_gateway.reports import terminal

    try:
        with TemporaryDirectory(prefix="mcp-media-gateway-") as store:
            rows = anyio.run(tour.take, store)
    except Exception as errors:
        if not isinstance(error := first_of(errors), MCPError | OSError):
            raise
        print(f"The demo could not finish: {terminal.inert(str(error)) or 'it timed out'}", file=sys.stderr)
        return 1
    failed = [row.name for row in rows if not row.is_delivered]
    terminal.show(
        terminal.table(
            ("Asked for", "Directly", "Through the gateway"),
            [(row.name, row.direct, row.through) for row in rows],
        ),
        terminal.line(""),
        terminal.line(
            f"FAILED: the gateway did not deliver {', '.join(failed)}."
            if failed
            else f"All {len(rows)} delivered. A note says what changed and where the original is."
        ),
        terminal.line(
            "With the extra [speech], a recording also gets a timed transcript. To see one:\n"
            f"  {PROGRAM} inspect --profile generic FILE"
        ),
        terminal.line(f"Settings: {' '.join(tour.SETTINGS)}", "dim"),
        terminal.line(f"From slogan on, also: --profile {tour.PROFILE}", "dim"),
    )
    return 1 if failed else 0
