"""One server's requests to the client, and the tasks that the client runs for it. Others never see them."""

import itertools

from mcp_media_gateway.layers.merge import names
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.renumbering import Renumbering
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.server_facts import task_in

_MAX_TASKS = 1000
_numbers = itertools.count(1)


class ServerRequests:
    def __init__(self, key: str) -> None:
        self.asked = Renumbering[str]()
        """Each request's context is its method."""
        self._key = key
        self._tasks = Recent[str, None](_MAX_TASKS)

    def names_foreign_task(self, message: Message) -> bool:
        names_one = (message.method or "").startswith("tasks/") and message.method != "tasks/list"
        return names_one and task_in(message.params) not in self._tasks

    def towards_client(self, message: Message) -> bool:
        """Gives a request an id that no other server's has. False for the cancellation of an unknown one."""
        if message.cancelled_id is not None:
            return self.asked.cancel(message)
        if message.id is not None:
            self.asked.renumber(message, f"{self._key}-{next(_numbers)}", message.method or "")
        return True

    def towards_server(self, message: Message) -> bool:
        """Whether this answer or notification is for this server, for which it is then rewritten."""
        if message.method == "notifications/tasks/status":
            return task_in(message.params) in self._tasks
        if (origin := self.asked.restore(message)) and message.method is None:
            self._restore_tasks(message, origin.context)
        return origin is not None

    def _restore_tasks(self, answer: Message, method: str) -> None:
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
