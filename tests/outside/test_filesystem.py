"""Reading and writing back through the npm filesystem server: a file is edited rightly or stays intact."""

import json
import re

import pytest

from tests.media.model import MARKER, texts, under, words
from tests.media.test_unseen import ARCHIVE, PAGE, README
from tests.outside.node import program
from tests.samples import b64

pytestmark = pytest.mark.outside


class Files:
    def __init__(self, gateway, project):
        self.gateway, self.project = gateway, project

    def call(self, tool, **arguments):
        return self.gateway.ask("tools/call", {"name": tool, "arguments": arguments})["result"]

    def read(self, name, content=None):
        if content is not None:
            (self.project / name).write_bytes(content.encode())
        return texts(self.call("read_text_file", path=str(self.project / name)))[0]

    def write(self, name, content):
        """The refusal, if the file stayed as it was."""
        path = self.project / name
        before = path.exists() and path.read_bytes()
        result = self.call("write_file", path=str(path), content=content)
        if result.get("isError"):
            assert (path.exists() and path.read_bytes()) == before
            return words(result)
        return None

    def text(self, name):
        return (self.project / name).read_bytes().decode()


def serving(folder, name="project"):
    (folder / name).mkdir(exist_ok=True)
    return under(folder, "openai", target=["--", *program("mcp-server-filesystem"), str(folder / name)])


@pytest.fixture
def files(tmp_path):
    with serving(tmp_path) as gateway:
        yield Files(gateway, tmp_path / "project")


def test_a_readme_that_was_read_beside_a_secret_never_gains_it(files):
    files.read("README.md", README)
    files.read(".env", "DATABASE_PASSWORD=hunter2\n" + "OTHER=setting\n" * 2000)
    paths = [str(files.project / name) for name in ("README.md", ".env")]
    seen = texts(files.call("read_multiple_files", paths=paths))[0].partition("\n")[2]
    [marker] = MARKER.findall(seen)
    assert "hunter2" not in seen
    for content in (
        seen,
        seen.partition(marker)[0] + marker,
        seen.replace(marker, ""),
        seen.partition(marker)[0],
    ):
        assert "in place" in files.write("README.md", content)
    assert "in place" in files.write("comment.md", f"The log shows {marker}.")
    first = README.partition("\n")[0]
    files.call("edit_file", path=paths[0], edits=[{"oldText": first, "newText": "# Title"}])
    assert files.text("README.md") == README.replace(first, "# Title", 1)


def test_a_page_keeps_its_picture_or_stays_as_it_was(files):
    [marker] = MARKER.findall(seen := files.read("page.html", PAGE))
    for damaged in (marker[1:-1], marker.replace("[m", "[M"), marker.partition(";")[0] + "]"):
        assert "?as=base64" in files.write("page.html", seen.replace(marker, damaged))
    assert files.write("page.html", seen.replace("Old", "New")) is None
    assert files.text("page.html") == PAGE.replace("Old", "New")
    [marker] = MARKER.findall(files.read("mail.json", json.dumps({"data": b64(ARCHIVE)})))
    assert "where it came from" in files.write("comment.md", f"It came as {marker}.")


def test_a_saved_draft_makes_its_marker_unusable_also_after_a_restart(tmp_path):
    with serving(tmp_path) as gateway:
        files = Files(gateway, tmp_path / "project")
        seen = files.read("page.html", PAGE)
        assert files.read("draft.html", seen) == seen
        assert "a server sent" in files.write("page.html", seen)
    with serving(tmp_path) as gateway:
        assert "a server sent" in Files(gateway, files.project).write("draft.html", seen)


def test_a_notebook_is_copied_to_another_server_as_the_refusal_advises(files, tmp_path):
    notebook = json.dumps(
        {"outputs": [{"data": {"image/png": re.search('base64,(.*)"', PAGE)[1]}}]}, indent=1
    )
    seen = files.read("a.ipynb", notebook)
    with serving(tmp_path, "other") as gateway:
        other = Files(gateway, tmp_path / "other")
        advised = re.search(r"put (\S+) in", other.write("b.ipynb", seen))[1]
        assert "whole parameter" in other.write(
            "b.ipynb", MARKER.sub(advised.replace("base64", "text"), seen)
        )
        assert other.write("b.ipynb", MARKER.sub(advised, seen)) is None
        assert other.text("b.ipynb") == notebook
