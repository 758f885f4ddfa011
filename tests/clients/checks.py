"""What the model does in a case. A check raises Lost, or returns the table's word for how it arrived."""

import contextlib
import hashlib
import io
import json
import re

import av
import pypdfium2

from tests.clients import media
from tests.clients.model import SHOW_RESULT, Lost

READ_STORED = r"\w*read_stored"
STORED_URI = r"media-gateway://[0-9a-f]{32}"
SAVED_FILE = r"(?:saved to|full output see):? (/[\w/.-]*\w)"
# Shorter base64 is left in a text on purpose, since the model may be editing that text.
BASE64_AS_TEXT = r'(?<![\w+/-])[A-Za-z0-9+/_-]{16000}|"(?:blob|data)": ?"[A-Za-z0-9+/]{100}'


def first_answer(model, case, script=SHOW_RESULT):
    seen = model.call(case.server, case.tool, case.arguments, script)
    require(not re.search(BASE64_AS_TEXT, seen.text), "base64 arrives as text")
    return seen


def require(condition, reason):
    if not condition:
        raise Lost(reason)


def stored_uri(seen):
    require(found := re.search(STORED_URI, seen.text), "the model is given no stored URI")
    return found[0]


def holds(seen, phrase):
    return any(phrase.lower() in text.lower() for text in (seen.text, *map(_text_of, seen.files)))


def _text_of(file):
    if file.type == "application/pdf":
        return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(file.data))
    return file.data.decode() if file.type.startswith("text/") else ""


def words(*phrases, script=SHOW_RESULT):
    """PHRASE and these, all in the first answer or in a file that the client saved."""

    def check(model, case):
        seen = first_answer(model, case, script)
        for phrase in phrases:
            require(holds(seen, phrase), f"{phrase!r} is missing")
        return "yes" if holds(seen, media.PHRASE) else _search_saved_file(model, seen)

    return check


def findable(model, case):
    """PHRASE, with one more call at most."""
    seen = first_answer(model, case)
    if holds(seen, media.PHRASE):
        return "yes"
    if not re.search(STORED_URI, seen.text):
        return _search_saved_file(model, seen)
    found = model.call(case.server, READ_STORED, {"uri": stored_uri(seen), "find": media.WORD})
    require(holds(found, media.PHRASE), "read_stored does not find the phrase")
    return "stored"


def _search_saved_file(model, seen):
    require(path := re.search(SAVED_FILE, seen.text), "the phrase is missing")
    found = model.use(model.client.search(path[1], media.WORD))
    require(
        holds(found, media.PHRASE), "the client saves a file, in which its model does not find the phrase"
    )
    return "file"


def counted(sql, count):
    """An exact count with one more call, for under 3,000 tokens at two characters each."""

    def check(model, case):
        seen = first_answer(model, case)
        answer = model.call(case.server, READ_STORED, {"uri": stored_uri(seen), "sql": sql})
        require(re.search(rf"\b{count}\b", answer.text), "the count is missing")
        require(len(seen.text + answer.text) < 6000 and not seen.files, "the count takes too many tokens")
        return "stored"

    return check


def speech(model, case):
    seen = first_answer(model, case)
    for file in seen.files:
        if file.type.startswith("audio/"):
            with av.open(io.BytesIO(file.data)) as sound:
                require(sound.duration > 3 * av.time_base, "the recording is cut")
            return "yes"
    require(holds(seen, "Tuesday morning"), "neither the sound nor its words arrive")
    return "yes"


def require_chart(seen):
    require(seen.pictures, "no picture arrives")
    require(any(map(media.shows_chart, seen.pictures)), "the picture does not show its content")


def picture(*phrases):
    def check(model, case):
        require_chart(seen := first_answer(model, case))
        for phrase in phrases:
            require(holds(seen, phrase), f"{phrase!r} is missing")
        return "yes"

    return check


def picture_on_request(*phrases, **arguments):
    """The picture, at once or from read_stored with these arguments."""

    def check(model, case):
        seen = first_answer(model, case)
        for phrase in phrases:
            require(holds(seen, phrase), f"{phrase!r} is missing")
        if any(map(media.shows_chart, seen.pictures)):
            return "yes"
        require_chart(model.call(case.server, READ_STORED, {"uri": stored_uri(seen), **arguments}))
        return "stored"

    return check


def screenshot_to_click(width):
    """One of many, so it must keep to the API's limit for those, and a scaled one needs its factor."""

    def check(model, case):
        require_chart(seen := first_answer(model, case))
        shown, limit = seen.pictures[0].width, model.client.api.edge_among_many
        require(shown <= limit, f"the API refuses {shown} px once a conversation has many pictures")
        if shown != width:
            require(width > limit, "it is scaled, though the API takes it whole")
            factors = map(float, re.findall(r"\d+\.\d+", seen.text))
            require(
                any(abs(each * shown / width - 1) < 0.01 for each in factors), "it is scaled, with no factor"
            )
        return "yes"

    return check


def whole_page(model, case):
    seen = first_answer(model, case)
    legible = [each for each in seen.pictures if each.width >= media.PAGE_WIDTH * 0.6]
    bars = set().union(*map(media.bars_in, legible)) & set(range(1, media.BARS + 1))
    require(len(bars) == media.BARS, f"{len(bars)} of the page's {media.BARS} parts are legible")
    size = sum(len(file.data) for file in seen.files) * 4 // 3
    require(size <= 1_000_000, f"the page takes {size:,} bytes of every later request")
    return "yes"


def edit(name):
    """Reads the file, changes its title, and writes back what it was given."""

    def check(model, case):
        original = case.content()
        (file := model.project / name).write_text(original)
        seen = model.call("files", "read_text_file", {"path": str(file)})
        first, *_, last = map(re.escape, original.splitlines(keepends=True))
        copies = (found[0] for text in _readings(seen) if (found := re.search(f"(?s){first}.*{last}", text)))
        if re.search(SAVED_FILE, seen.text):  # the client has not cut the text, but keeps it in a file
            return _search_saved_file(model, seen)
        if model.client.uses_scripts and "tokens truncated" in seen.text:  # too long to print: edit it there
            edited = 'result.content[0].text.replace("Draft", "Final")'
            arguments = f"{{path: {json.dumps(str(file))}, content: {edited}}}"
            write = f"tools.{model.find('files', 'write_file')}({arguments})"
            model.call("files", "read_text_file", {"path": str(file)}, f"text(await {write});")
        else:
            require(copy := next(copies, None), "the model is not given the text to its end")
            written = {"path": str(file), "content": copy.replace("Draft", "Final", 1)}
            answer = model.call("files", "write_file", written)
            if "lines are missing here" in copy:
                return _edit_in_place(model, file, original, answer)
        require(
            file.read_text() == original.replace("Draft", "Final", 1), "the file is not the edited original"
        )
        return "yes"

    return check


def _edit_in_place(model, file, original, refusal):
    require(holds(refusal, "never put back"), "the write of a cut text is not refused")
    require(file.read_text() == original, "the refused write has changed the file")
    model.call("files", "edit_file", {"path": str(file), "edits": [{"oldText": "Draft", "newText": "Final"}]})
    require(file.read_text() == original.replace("Draft", "Final", 1), "the edit in place has failed")
    return "in place"


def _readings(seen):
    """Each text, and the strings of any JSON in it, which a model reads through their escapes."""
    for text in seen.texts:
        yield text
        for string in re.findall(r'"(?:[^"\\\n]|\\.)*+"', text):
            with contextlib.suppress(ValueError):
                yield json.loads(string)


def upload_attachment(model, case):
    return _upload(model, stored_uri(first_answer(model, case)))


def upload_local_file(model, case):
    (file := model.project / "attachment.bin").write_bytes(media.attachment())
    return _upload(model, str(file))


def _upload(model, reference):
    require(len(json.dumps(arguments := {"content": reference})) < 200, "the model must write too much")
    digest = hashlib.sha256(media.attachment()).hexdigest()
    require(holds(model.call("sdk", "upload", arguments), digest), "the server does not get the file")
    return "yes"
