"""One client on one route. It runs as a program, in namespaces of its own: see `isolated`."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.clients.cases import CASES
from tests.clients.model import UNTRIED, Lost, Model, Stopped
from tests.clients.programs import CLIENTS, GATEWAY, TOOLS

ROUTES = ("direct", "wrapped", "by-hand")
# Every request repeats the conversation so far, so past this size a new one is cheaper.
LONGEST_REQUEST = 1_500_000
VARYING = r"Wall time:? [\d.]+ seconds|/tmp/[\w/.-]+"
CUT_BY_CLIENT = r"(?:tokens|characters) truncated|lines are too long"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@dataclass
class Job:
    client: str
    route: str
    cases: list[str]
    commands: dict[str, list[str]]
    speech_model: str | None
    dump: str | None


def isolated(job):
    """Each case's verdict: [whether it arrived, how or why not, what the first answer held].

    No process outlives the namespaces."""
    as_root = ["--map-root-user"] if os.getuid() else []
    unshare = ["unshare", *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*unshare, sys.executable, "-m", __spec__.name]
    return json.loads(subprocess.check_output(command, input=json.dumps(asdict(job)).encode()))


def configure(client, route, servers, url, home):
    """The client's command, and what it is started with."""
    if route == "by-hand":
        start = ["run", "--profile", client.profile, *(f"--set={each}" for each in client.settings), "--"]
        servers = {
            name: entry | {"command": GATEWAY, "args": [*start, entry["command"], *entry["args"]]}
            for name, entry in servers.items()
        }
    launch = client.launch(url, servers)
    file = launch.write_config(home)
    folders = (TOOLS / "clients/node_modules/.bin", Path(shutil.which("node")).parent, "/usr/bin", "/bin")
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": ":".join(map(str, folders)),
        "LANG": "C.UTF-8",
    }
    if route == "wrapped":
        wrap = subprocess.run([GATEWAY, "wrap", client.wrap], env=environment, capture_output=True, text=True)
        if wrap.returncode or file.read_text().count(GATEWAY) != len(servers):
            raise Stopped(f"wrap failed: {(wrap.stdout + wrap.stderr)[-200:]}")
    return launch.command, environment | launch.environment, file


def wrap_writes_by_hand_entry(client):
    """Whether the two routes start one command line, apart from a name."""

    def written(route):
        with tempfile.TemporaryDirectory() as home:
            servers = {"media": {"command": "server", "args": [], "env": {}}}
            *_, file = configure(client, route, servers, "", Path(home))
            return re.sub(r'"--name","\w+",|"--name=\w+",', "", re.sub(r"\s", "", file.read_text()))

    try:
        return written("wrapped") == written("by-hand")
    except Stopped:
        return False


def entries(job, cases, project):
    names = {name for case in cases for name in (case.server, *case.also)}
    if not CLIENTS[job.client].wrap:
        names |= {"media", "sdk"}  # a framework refuses servers whose tools collide, so it always gets two
    servers = {
        name: {"command": job.commands[name][0], "args": job.commands[name][1:], "env": {}}
        for name in sorted(names)
    }
    for name, value in cases[0].settings.items():
        servers[cases[0].server]["env"][name] = value.format(project=project, speech_model=job.speech_model)
    return servers


def converse(job, cases, home):
    """Plays cases for as long as the conversation stays usable, and yields the verdict of each."""
    (project := home / "project").mkdir()
    model = Model(client := CLIENTS[job.client], project)
    command, environment, _ = configure(client, job.route, entries(job, cases, project), model.url, home)
    with (log := home / "client.log").open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, env=environment, cwd=project, process_group=0, **streams)

    def report_end():
        process.wait()
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        model.requests.put(Stopped(f"the client stopped: {last_line[:200]}"))

    (watcher := threading.Thread(target=report_end)).start()
    try:
        model.begin()
        for case in cases:
            model.transcript.clear()
            try:
                how, lost = case.check(model, case), None
            except Lost as error:
                how, lost = str(error), error
            if job.dump:
                dump(model.transcript, Path(job.dump, job.client, job.route), case.name)
            yield case.name, (not lost, how, first_answer(model.transcript))
            is_cut_off = lost and any(
                re.search("(?i)closed|not connected", each.text) for _, each in model.transcript
            )
            if isinstance(lost, Stopped) or is_cut_off or model.request_bytes > LONGEST_REQUEST:
                return
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        watcher.join()
        if job.dump:
            Path(job.dump, job.client).mkdir(parents=True, exist_ok=True)
            with Path(job.dump, job.client, f"{job.route}.log").open("ab") as kept:
                kept.write(log.read_bytes())


def first_answer(transcript):
    """Its size in characters and pictures, and a digest of all that does not differ from run to run."""
    if not transcript:
        return None
    seen = transcript[0][1]
    text = re.sub(VARYING, "", seen.text)
    digest = hashlib.sha256(text.encode(errors="replace") + b"".join(file.data for file in seen.files))
    is_cut = bool(re.search(CUT_BY_CLIENT, seen.text))
    return {
        "characters": len(seen.text),
        "files": len(seen.files),
        "digest": digest.hexdigest(),
        "is_cut": is_cut,
    }


def dump(transcript, folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for turn, (call, seen) in enumerate(transcript, 1):
        lines += [f"> {call.name} {str(call.arguments)[:300]}", *seen.texts, *seen.urls]
        for number, file in enumerate(seen.files, 1):
            path = folder / f"{name}-{turn}-{number}.{re.split(r'[/+.]', file.type)[-1]}"
            path.write_bytes(file.data)
            lines.append(f"<{file.type}, {len(file.data):,} bytes: {path.name}>")
    (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")


def play(job):
    verdicts = {}
    while left := [CASES[name] for name in job.cases if name not in verdicts]:
        cases = [case for case in left if case.settings == left[0].settings]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            try:
                verdicts.update(converse(job, cases, Path(home)))
            except Stopped as failed_start:
                verdicts.update({case.name: (False, f"{UNTRIED}{failed_start}", None) for case in cases})
    return verdicts


if __name__ == "__main__":
    assert os.getpid() == 1, "only `isolated` starts this"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    json.dump(play(Job(**json.load(sys.stdin))), sys.stdout)
