"""Measure the gateway beside its peers. A full, ordinary run also writes benchmarks/results.md."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NoReturn

from benchmarks import install, report
from benchmarks.bench import Bench
from benchmarks.groups import GROUPS
from benchmarks.processes import PATH
from benchmarks.tables import Table
from tests.speech import model_folder


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument(
        "--quick", action="store_true", help="fewer rounds, and only the small inputs of `features`"
    )
    parser.add_argument("--seed", type=int, default=1, help="for the inputs and the order of turns")
    parser.add_argument("--editable", action="store_true", help="measure the checkout without installing it")
    parser.add_argument("--no-peers", action="store_true", help="only the gateway and no proxy")
    parser.add_argument(
        "--write", action="store_true", help="write these tables into the page whatever the options"
    )
    parser.add_argument(
        "--transcript", type=Path, metavar="FILE", help="save the calls and replies of `questions`"
    )
    parser.add_argument("--installed", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def _install_and_isolate(args: argparse.Namespace) -> NoReturn:
    """Start again in a network namespace with loopback only: supergateway listens on every interface."""
    gateway = install.EDITABLE_GATEWAY if args.editable else install.gateway()
    install.peer(install.HELPERS)
    if not args.no_peers:
        install.peers()
    if "features" in (args.only or GROUPS):
        model_folder()
    unshare = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    again = [sys.executable, "-m", "benchmarks", *sys.argv[1:], "--installed", str(gateway)]
    os.execvpe(unshare[0], [*unshare, *again], os.environ | {"PATH": PATH})


def main() -> None:
    if not (args := _arguments()).installed:
        _install_and_isolate(args)
    measured: dict[str, list[Table]] = {}
    broken: list[str] = []
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        bench = Bench(Path(folder), args.seed, args.installed, args.quick, not args.no_peers, args.transcript)
        for name in args.only or GROUPS:
            began = time.monotonic()
            try:
                for table in GROUPS[name](bench):
                    print(table, end="\n\n", flush=True)
                    measured.setdefault(name, []).append(table)
            except Exception:  # the other groups' figures are still worth having
                traceback.print_exc()
                broken.append(name)
            print(f"{name} took {time.monotonic() - began:.0f} s\n", file=sys.stderr)
        if args.write or not (args.only or args.quick or args.editable or args.no_peers):
            report.write(bench, measured)
    if broken:
        sys.exit(f"These groups broke off: {', '.join(broken)}")


if __name__ == "__main__":
    main()
