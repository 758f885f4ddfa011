"""One client. All use the same few request ids and progress tokens, and tell their replies by a mark."""

import itertools
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from benchmarks import results
from benchmarks.client import STATELESS, WITH_HANDSHAKE, HttpClient, Reply, Sent, Wrong, require, result_of
from benchmarks.soak.ledger import RESULT_SECONDS, WORKER, Ledger
from benchmarks.soak.site import LOCAL, REMOTE, VISITORS
from benchmarks.soak.timed import TimedClient
from benchmarks.soak.workload import CRASHED, KINDS, READING, Case, Question

ROUTES = list(itertools.product((LOCAL, REMOTE), (WITH_HANDSHAKE, STATELESS)))
STALLED, VANISHED = "clients that stalled", "clients that vanished"

_ANSWER_SECONDS = 2 * RESULT_SECONDS
_LONGEST_STALL_SECONDS = 5
_LINKS_KEPT = 2
_STALL_CHANCE = _VANISH_CHANCE = 0.03


def answered(kind: str, upstream: str, revision: str) -> str:
    return f"answered: {kind}, {upstream} server, {revision}"


class _Call(NamedTuple):
    case: Case
    mark: str
    sent: Sent


class Visitor:
    def __init__(self, number: int, seed: int, port: int, cases: Sequence[Case], ledger: Ledger) -> None:
        self._upstream, self._revision = self.route = ROUTES[number % len(ROUTES)]
        self._chance = random.Random(f"{seed} {number}")
        self._marks = (f"client {number} call {count}" for count in itertools.count())
        self._port = port
        self._token = VISITORS[number]
        self._sessions: list[HttpClient] = []
        self._first_links: dict[str, bytes] = {}
        self._cases = cases
        self._ledger = ledger

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._accounting(stop), closing(self._client()) as client:
                self._sessions.append(client)
                client.greet()
                while not stop.wait(self._chance.uniform(0, 1)) and self._ask_some(client):
                    self._end_sessions(spare=1)
        with self._accounting(stop), closing(client := self._client()):
            self._sessions.append(client)
            client.greet()
            for uri, original in self._first_links.items():
                results.read_back(client.ask, uri, original)
                self._ledger.note("old links read back")
        with self._accounting(stop):
            self._end_sessions(spare=0)

    def _client(self) -> HttpClient:
        path, note = f"/{self._upstream}/mcp", self._ledger.replied
        return TimedClient(self._port, path, _ANSWER_SECONDS, self._revision, self._token, note)

    def _end_sessions(self, spare: int) -> None:
        """Those that it vanished from, which would otherwise stay for ten minutes."""
        while len(self._sessions) > spare:
            self._sessions.pop(0).end_session()

    @contextmanager
    def _accounting(self, stop: threading.Event) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        except Exception as error:  # whatever it was, the soak must not pass
            self._account_for(error, began)
            stop.wait(0.5)

    def _ask_some(self, client: HttpClient) -> bool:
        """False if the client vanishes instead of waiting."""
        calls = [self._send(client, id) for id in range(1, self._chance.randint(1, 3) + 1)]
        if (fate := self._chance.random()) < _VANISH_CHANCE + _STALL_CHANCE:
            time.sleep(self._chance.choice((0, 0.05, _LONGEST_STALL_SECONDS)))
            self._ledger.note(VANISHED if fate < _VANISH_CHANCE else STALLED)
            if fate < _VANISH_CHANCE:
                return False
        for call, reply in [(call, client.receive().copy()) for call in calls]:
            try:
                self._check(client, call, reply)
            except Wrong as error:
                self._account_for(error, call.sent.at)
        return True

    def _send(self, client: HttpClient, id: int) -> _Call:
        [kind] = self._chance.choices(list(KINDS), list(KINDS.values()))
        case = self._chance.choice([each for each in self._cases if each.kind == kind])
        mark = next(self._marks)
        params = results.call(case.name, mark=mark, delay=self._chance.uniform(0, 0.2))
        if case.question:
            params["name"] = READING
        return _Call(case, mark, client.send("tools/call", params | {"_meta": {"progressToken": id}}, id))

    def _check(self, client: HttpClient, call: _Call, reply: Reply) -> None:
        case, response = call.case, reply.response()
        require(response["id"] == call.sent.id, "an answer with another id")
        progress = [
            each["params"] for each in reply.messages() if each.get("method") == "notifications/progress"
        ]
        due = {"progressToken": call.sent.id, "progress": 1, "message": call.mark}
        require(progress in ([], [due]), "progress of another request")
        result = result_of(response)
        require(result.get("_meta", {}).get("mark") == call.mark, "the result of another request")
        require(progress, "progress was lost")
        is_whole = case.check(result)
        require(is_whole or self._ledger.excuses(WORKER, call.sent.at), "a conversion failed with no kill")
        if case.original:
            results.read_back(client.ask, uri := results.stored_uri(result), case.original)
            if len(self._first_links) < _LINKS_KEPT:
                self._first_links[uri] = case.original
            self._ledger.note("links read back")
            if case.question and is_whole:
                is_whole = self._inquire(client, uri, case.question)
        self._ledger.note(
            answered(case.kind, self._upstream, self._revision)
            if is_whole
            else "linked after a worker's death"
        )

    def _inquire(self, client: HttpClient, uri: str, question: Question) -> bool:
        """False if its worker was killed."""
        sent = client.send(
            "tools/call", {"name": "read_stored", "arguments": {"uri": uri, **question.arguments}}
        )
        response = client.receive().response()
        text = results.text_in(response["result"] if "result" in response else result_of(response))
        if CRASHED in text and self._ledger.excuses(WORKER, sent.at):
            return False
        require(question.answer in text, f"no answer to {', '.join(question.arguments)}: {text[:120]}")
        return True

    def _account_for(self, error: Exception, sent_at: float) -> None:
        what = "no answer" if isinstance(error, TimeoutError) else f"{type(error).__name__}: {error}"
        self._ledger.failure(f"{self._upstream} server, {self._revision}", self._upstream, what, sent_at)
