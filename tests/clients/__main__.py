import argparse
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.clients import costs, servers, table
from tests.clients.cases import CASES
from tests.clients.conversation import ROUTES, Job, isolated, wrap_writes_by_hand_entry
from tests.clients.model import UNTRIED
from tests.clients.programs import CLIENTS
from tests.speech import model_folder


def parse_options():
    parser = argparse.ArgumentParser(
        "make clients",
        description="Checks what real clients hand to their model. A full run rewrites the table.",
    )
    for name, choices in (("clients", CLIENTS), ("routes", ROUTES), ("cases", CASES)):
        listed = ", ".join(choices)
        parser.add_argument(
            f"--{name}", nargs="+", choices=choices, default=list(choices), metavar="NAME", help=listed
        )
    parser.add_argument(
        "--dump", metavar="FOLDER", help="keep what the model received, and the clients' output"
    )
    parser.add_argument("--jobs", type=int, default=2, help="clients that run at once")
    return parser.parse_args()


def routes_of(client, wanted):
    has = {"direct": True, "wrapped": client.wrap, "by-hand": client.profile}
    routes = [route for route in wanted if has[route]]
    if {"wrapped", "by-hand"} <= set(routes) and wrap_writes_by_hand_entry(client):
        routes.remove("by-hand")
    return routes


def find_speech_model(cases):
    if "recording" not in cases:
        return None
    if folder := model_folder():
        return str(folder)
    print("Skipping the recording: there is no speech model to be had.")
    cases.remove("recording")
    return None


def report(job, by_route):
    """Prints what failed, and with --dump also what did not arrive directly. Returns how many failed."""
    found, direct = by_route[job.route], by_route.get("direct", {})
    missing = {case: reason for case, (has_arrived, reason, _) in found.items() if not has_arrived}
    if job.route != "direct":
        compared = {
            case: costs.fault(CASES[case], CLIENTS[job.client], direct[case], found[case]) for case in direct
        }
        missing = {case: fault for case, fault in compared.items() if fault} | missing
    failed = [case for case in missing if job.route != "direct" or missing[case].startswith(UNTRIED)]
    by_reason = defaultdict(list)
    for case in missing if job.dump else failed:
        by_reason[missing[case]].append(f"{case} (ARRIVES DIRECTLY)" if direct.get(case, [0])[0] else case)
    print(f"{job.client}, {job.route}: {len(found) - len(missing)} of {len(found)} arrive", flush=True)
    for reason, cases in by_reason.items():
        print(f"  {reason}: {', '.join(cases)}", flush=True)
    return len(failed)


def main():
    options = parse_options()
    is_full = (options.clients, options.routes, options.cases) == (list(CLIENTS), list(ROUTES), list(CASES))
    speech_model, verdicts, failures = find_speech_model(options.cases), {}, 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        commands = servers.prepare([CASES[name] for name in options.cases], Path(folder))
        jobs = [
            Job(client, route, options.cases, commands, speech_model, options.dump)
            for client in options.clients
            for route in routes_of(CLIENTS[client], options.routes)
        ]
        for job, found in zip(jobs, pool.map(isolated, jobs), strict=True):
            verdicts.setdefault(job.client, {})[job.route] = found
            failures += report(job, verdicts[job.client])
    if is_full:
        table.write(verdicts)
    sys.exit(f"Failed: {failures}." if failures else 0)


main()
