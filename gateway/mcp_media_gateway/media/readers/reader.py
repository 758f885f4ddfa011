"""The base class of readers. A reader holds no state: all that it knows comes as arguments."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.values import Args, Budget, File, View

ArgumentSets = tuple[tuple[str, ...], ...]

PAGING: ArgumentSets = (("find", "page"), ("page", "last_page"))


class Page(NamedTuple):
    number: int
    text: str
    header: str = ""
    """A table's name and header row, where the page does not begin with them."""


class Batch(NamedTuple):
    """Pages that follow each other."""

    pages: list[Page]
    is_rows: bool = False
    """Each line is a whole, as in a log or a table. Otherwise lines run on, as prose does."""
    is_json: bool = False
    is_last: bool = True
    remarks: tuple[str, ...] = ()
    """What a search of this file cannot see."""
    remarks_if_no_hits: tuple[str, ...] = ()
    """Remarks that are given only if the phrase is not found."""


class Reader:
    replaces = False
    """What it makes takes the place of the file's block, which cannot leave if that fails."""
    is_extra = False
    """It only adds to what another reader gives."""
    failure = "it cannot be read"

    def accepts(self, file: File, client: Client) -> bool:
        """Whether it can do anything with this file for this client. It is called often, and never waits."""
        raise NotImplementedError

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        """Whether the first view of a file that it accepts calls for it."""
        return True

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        """The sets of `read_stored` arguments that it takes together."""
        return ()

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        """Make a view, or return None if the file needs none. Raises CodecError, or ValueError for `args`."""
        raise NotImplementedError

    def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        """All of the file's text from that page on. A reader that takes `find` has this."""
        raise NotImplementedError


def page_range(page: int | None, last_page: int | None, count: int) -> range:
    """The pages that `page` and `last_page` ask for. Raises ValueError, with a message for the model."""
    first = page or 1
    if first > count:
        raise ValueError(f"There is no page {first}: the last is {count}")
    if last_page and last_page < first:
        raise ValueError("last_page comes before page")
    return range(first, min(last_page or page or count, count) + 1)
