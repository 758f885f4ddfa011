"""A file that is too long for a model to retype gets a URI, by which it can hand the file to a tool."""

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media.convert.job import Converter, Facts, Job, Outcome
from mcp_media_gateway.media.slot import Media

_LONGEST_RETYPED = 12_000


def is_offered(media: Media, _facts: Facts, policy: Policy) -> bool:
    is_long = media.kind == "resource" and len(media.payload) > _LONGEST_RETYPED
    return is_long and policy.files.references and policy.may_store


async def _run(_job: Job) -> Outcome:
    return Outcome("offer", [], "", "A tool that asks for this file in base64 takes its URI instead.")


OFFER = Converter(is_offered, _run)
