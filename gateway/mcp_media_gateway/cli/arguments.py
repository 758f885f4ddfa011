"""Every command, option and help text."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from mcp_media_gateway import PROGRAM, __version__
from mcp_media_gateway.errors import UsageError

# Named here too, so that `run` need not import their table.
CLIENTS = (
    *("claude-desktop", "claude-code", "codex", "gemini", "opencode", "cursor", "copilot", "vscode"),
    *("windsurf", "cline", "kiro", "lm-studio", "zed"),
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


class _AppendInOrder(argparse.Action):
    """Several options share one list, of each one's name and value."""

    def __call__(self, _: object, args: argparse.Namespace, value: object, option: str | None = None) -> None:
        setattr(args, self.dest, [*getattr(args, self.dest), (option, value)])


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """`args.command` is everything after the first `--`, untouched, for the commands that start a server."""
    words = list(argv)
    ours, theirs = (
        (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, None)
    )
    parser = build_parser()
    if not words:
        parser.print_help()
        parser.exit()
    args, extra = parser.parse_known_args(words if ours[:1] == ["inspect"] else ours)
    if args.module == "inspect" and not any(word.startswith("-") for word in extra):
        args.files += extra  # files named after an option
        return args

    if args.module == "store" and args.uri is None and len(extra) == 1 and not extra[0].startswith("-"):
        args.uri = extra.pop()  # named after an option

    takes_server = hasattr(args, "target")
    if extra:
        # A value is not repeated: it may be a secret.
        option = next((word.partition("=")[0] for word in extra if word.startswith("-")), None)
        problem = f"unknown option {option}" if option else "too many arguments"
        hint = "; a server's command goes after --" if takes_server and theirs is None else ""
        raise UsageError(f"{problem}{hint} (see {PROGRAM} {ours[0]} --help)")
    if theirs is not None:
        if not takes_server:
            raise UsageError(f"{ours[0]} takes no command after --")
        if not theirs or not theirs[0]:
            raise UsageError("expected the server's command after --")
        if args.target is not None:
            raise UsageError("give a command after --, a URL or a server's name, but only one")
        args.command = theirs
    return args


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        description="A proxy that makes any MCP server's media work in any client.",
        epilog=_examples("demo", "wrap --all", "run -- python server.py"),
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog=PROGRAM)

    def command(
        name: str, summary: str, *examples: str, module: str | None = None
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=_examples(*(f"{name} {example}".strip() for example in examples)),
        )
        added.set_defaults(module=module or name)
        return added

    run = command(
        "run",
        "stand in for a server, talking stdio to the client",
        "--profile claude -- python server.py",
        "https://example.com/mcp --header 'X-Api-Key: KEY'",
        "--config config.toml demo",
    )
    _add_server(run)
    run.add_argument("--name", metavar="NAME", help="what logs call the server")
    run.add_argument("--url-from", metavar="VARIABLE", help="take the URL from this variable")
    _add_repeatable(run, "--header-from", "NAME=VARIABLE", "send this variable as that header")
    run.add_argument("--token-from", metavar="VARIABLE", help="send this variable as a bearer token")

    serve = command(
        "serve",
        "serve one or more servers over Streamable HTTP",
        "--port 9000 -- python server.py",
        "--config config.toml",
    )
    _add_server(serve)
    serve.add_argument("--host", help="the address to listen on (127.0.0.1)")
    serve.add_argument("--port", help="the port to listen on (8080)")

    wrap = command(
        "wrap",
        "put the gateway in front of a client's servers",
        "--all",
        "cursor --remote --set images.max_edge=1500",
        "claude-code --file .mcp.json --only files --dry-run",
    )
    _add_client(wrap)
    wrap.add_argument("--profile", metavar="NAME", help="use this profile instead of the client's")
    _add_repeatable(wrap, "--set", "KEY=VALUE", "give each entry this setting")
    wrap.add_argument("--remote", action="store_true", help="also wrap servers that have a URL")
    wrap.set_defaults(undo=False)

    unwrap = command("unwrap", "take the gateway out of a client's file", "--all", "cursor", module="wrap")
    _add_client(unwrap)
    unwrap.set_defaults(undo=True)

    status = command("status", "show what is wrapped or broken, the store and the extras", "", "--json")
    _add_report(status)

    history = command(
        "history", "show the latest changes, and where the originals are", "", "--last 5 --json"
    )
    history.add_argument("--last", type=int, default=20, metavar="N", help="show this many changes (20)")
    history.add_argument("--server", metavar="NAME", help="show only this server's")
    history.add_argument("--json", action="store_true", help="print JSON")

    store = command(
        "store",
        "list, save or remove what the gateway has stored",
        "list",
        "get media-gateway://ID --out Downloads",
        "clear --config config.toml",
    )
    store.add_argument(
        "action",
        choices=("list", "get", "clear"),
        help="get saves one file under its own name; clear removes all",
    )
    store.add_argument("uri", nargs="?", metavar="URI", help="for get: the file's URI, or its ID")
    store.add_argument("--out", metavar="DIR", help="for get: save into this folder, not the current one")
    _add_report(store)

    check = command(
        "check",
        "connect to each server and show what would change",
        "--config config.toml",
        "--call screenshot --html out.html -- python server.py",
        """--call get --args '{"id": 7}' --prompt intro URL""",
    )
    _add_server(check)
    for option, value, help in (
        ("--call", "TOOL", "call this tool, and show each block before and after; repeatable"),
        ("--read", "URI", "the same for this resource"),
        ("--prompt", "NAME", "the same for this prompt"),
        ("--args", "JSON", "the arguments of the --call or --prompt before it, as an object"),
    ):
        check.add_argument(
            option, action=_AppendInOrder, dest="requests", default=[], metavar=value, help=help
        )
    check.add_argument("--html", metavar="FILE", help="write the result as one self-contained page")
    check.add_argument("--json", action="store_true", help="print JSON")

    inspect = command(
        "inspect",
        "show what a file is and what the gateway would make of it",
        "photo.png",
        "--profile claude --out converted scan.tiff",
    )
    inspect.add_argument("files", nargs="+", metavar="FILE", help="a file of any type")
    _add_settings(inspect)
    inspect.set_defaults(policy_only=True)
    inspect.add_argument("--out", metavar="DIR", help="write what the client would get into this folder")
    inspect.add_argument("--strict", action="store_true", help="exit with 1 if a file is broken")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    demo = command("demo", "show a faulty server with and without the gateway", "", "--server")
    demo.add_argument("--server", action="store_true", help="only run the faulty server, on stdio")

    profiles = command("profiles", "list the profiles, or show one with its sources", "", "claude-desktop")
    profiles.add_argument("name", nargs="?", metavar="NAME", help="the profile to show")

    command("schema", "print the config file's JSON Schema, for editors", "> gateway.schema.json")
    return parser


def _examples(*examples: str) -> str:
    return "examples:" + "".join(f"\n  {PROGRAM} {example}" for example in examples)


def _add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a TOML file, or a client's JSON file")


def _add_report(parser: argparse.ArgumentParser) -> None:
    _add_config(parser)
    _add_repeatable(parser, "--set", "KEY=VALUE", "set any setting, such as store.url")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(policy_only=True)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    _add_config(parser)
    parser.add_argument("--profile", metavar="NAME", help="the client's profile; `profiles` lists them")
    _add_repeatable(parser, "--set", "KEY=VALUE", "set any setting")


def _add_repeatable(parser: argparse.ArgumentParser, option: str, value: str, help: str) -> None:
    parser.add_argument(option, action="append", default=[], metavar=value, help=f"{help}; repeatable")


def _add_server(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [-- COMMAND... | URL | NAME]"
    parser.add_argument(
        "target", nargs="?", metavar="URL | NAME", help="an HTTP server, or a server in the config file"
    )
    _add_settings(parser)
    _add_repeatable(parser, "--header", "'NAME: VALUE'", "send it to the URL")
    parser.set_defaults(command=None)


def _add_client(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (CLIENT | --all)"
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("client", nargs="?", choices=CLIENTS, metavar="CLIENT", help=", ".join(CLIENTS))
    which.add_argument("--all", action="store_true", help="every client whose file is found")
    parser.add_argument("--file", metavar="FILE", help="edit this file, such as a project's, instead")
    _add_repeatable(parser, "--only", "NAME", "change only this server")
    parser.add_argument("--dry-run", action="store_true", help="say what would change, and write nothing")
