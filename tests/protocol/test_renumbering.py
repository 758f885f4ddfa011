import json
import random

from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.renumbering import Renumbering


def parsed(**body):
    return Message.parse(json.dumps({"jsonrpc": "2.0", **body}).encode())


def sent(message):
    return json.loads(b"".join(message.parts))


def test_answers_and_progress_return_to_their_senders_as_they_knew_them():
    chance, table, open = random.Random(0), Renumbering(), {}
    alike = [0, 1, 2, "1", 1.5, 2**70]
    for number in range(500):
        id, token = chance.choice(alike), chance.choice([None, *alike])
        meta = {} if token is None else {"progressToken": token}
        table.renumber(request := parsed(id=id, method="m", params={"_meta": meta}), number, f"of {number}")
        assert (sent(request)["id"], sent(request)["params"]["_meta"]) == (
            number,
            dict.fromkeys(meta, number),
        )
        open[number] = id, token
        if chance.random() < 0.5:
            id, token = open.pop(shown := chance.choice(list(open)))
            result = chance.choice([{}, {"task": {"taskId": "t"}}])
            before, after = (
                parsed(method="notifications/progress", params={"progressToken": shown}) for _ in range(2)
            )
            assert (table.restore(before) is None) == (token is None)
            assert sent(before)["params"]["progressToken"] == (shown if token is None else token)
            assert table.restore(answer := parsed(id=shown, result=result)).context == f"of {shown}"
            assert sent(answer)["id"] == id
            assert table.restore(parsed(id=shown, result={})) is None
            assert (table.restore(after) is not None) == (token is not None and "task" in result)


def test_a_request_that_keeps_its_id_is_answered_byte_for_byte():
    table, answer = Renumbering(), parsed(id=1, result={})
    table.keep(parsed(id=1, method="m", params={"_meta": {"progressToken": 2}}), None)
    assert table.restore(parsed(method="notifications/progress", params={"progressToken": 1})) is None
    assert (table.restore(answer).id, answer.is_edited) == (1, False)
