"""What one server asks of the client, and the tasks that the client runs for it. No other learns of them."""

import itertools

from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Id, Message, as_id
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.server_facts import task_in

_MOST = 1000
_numbers = itertools.count(1)


class Questions:
    def __init__(self, key: str) -> None:
        self.open = Recent[Id | None, tuple[Id, str]](_MOST)
        """The server's own id and the method, by the id that the client sees."""
        self._key = key
        self._progress_tokens = Recent[Id | None, Id | None](_MOST)  # a task's outlives the answer
        self._tasks = Recent[str, None](_MOST)

    def names_anothers_task(self, message: Message) -> bool:
        names_one = (message.method or "").startswith("tasks/") and message.method != "tasks/list"
        return names_one and task_in(message.params) not in self._tasks

    def towards_client(self, message: Message) -> bool:
        """Gives a request an id that no other server's has. False for the cancellation of an unknown one."""
        if (cancelled := message.cancelled_id) is not None:
            if (shown := next((id for id, own in self.open.items() if own[0] == cancelled), None)) is None:
                return False
            del self.open[shown]
            message.params["requestId"] = shown
            message.edited()
        elif message.id is not None:
            shown = f"{self._key}-{next(_numbers)}"
            self.open[shown] = message.id, message.method or ""
            if "progressToken" in (meta := message.meta):
                self._progress_tokens[shown], meta["progressToken"] = as_id(meta["progressToken"]), shown
            message.edited()  # written anew, so that a repeated key cannot name another server's task
            message.readdress(shown)
        return True

    def towards_server(self, message: Message) -> bool:
        """Whether this answer or notification is for this server, for which it is then rewritten."""
        if message.method == "notifications/progress":
            if (token := self._progress_tokens.get(as_id(message.params.get("progressToken")))) is not None:
                message.params["progressToken"] = token
                message.edited()
            return token is not None
        if message.method is not None:
            return message.method == "notifications/tasks/status" and task_in(message.params) in self._tasks
        if question := self.open.pop(message.id, None):
            self._restore_answer(message, *question)
        return question is not None

    def _restore_answer(self, answer: Message, id: Id, method: str) -> None:
        result = rawjson.open_object(answer.body, "result")
        if method == "tasks/list" and "tasks" in result:
            listed = rawjson.items(result["tasks"]) or ()
            result["tasks"] = [task for task in listed if task_in(task) in self._tasks]
            answer.edited()
        elif not method.startswith("tasks/"):
            if created := task_in(result.get("task")):
                self._tasks[created] = None
            if names.restore_tasks(self._key, {"_meta": rawjson.open_object(result, "_meta")}):
                answer.edited()
        answer.readdress(id)
