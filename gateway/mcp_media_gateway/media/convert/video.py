"""A video is shown as stills."""

from collections.abc import Set

from gateway_codecs import essence
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, codecs, notes
from mcp_media_gateway.media.convert.image import region_of, takes_pictures, tile_edge
from mcp_media_gateway.media.convert.job import Converter, Facts, Job, Outcome, least_of
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.slot import Media

_STILL_EDGE = 1280
_STILLS_ON_REQUEST = 4


def _reads(mime: str, policy: Policy) -> tuple[Set[str], ...]:
    return ({"seconds", "region"},) if essence(mime).startswith("video/") and takes_pictures(policy) else ()


def _is_needed(media: Media, _facts: Facts, policy: Policy) -> bool:
    return bool(policy.content.video_frames and _reads(media.mime, policy))


async def _run(job: Job) -> Outcome:
    call, payload, part = job.call, await job.payload(), job.part
    edge = tile_edge(call.policy.images)
    video = await codecs.in_worker(call, codecs.video.probe, payload, max_pixels=call.policy.limits.pixels)
    note = f"This {video.width}x{video.height} video lasts {notes.duration(video.seconds)}."
    if part and (part.seconds is not None or part.region):
        limits, at = job.image_limits(edge), part.seconds or 0
        still = await codecs.in_worker(
            call, codecs.video.still_at, payload, seconds=at, limits=limits, region=region_of(part)
        )
        note += f" {notes.region(still.picture, f'frame at {still.seconds:.1f} s')}"
        return Outcome("stills", [blocks.picture(still.picture)], note)
    stills = []
    if count := min(call.policy.content.video_frames or _STILLS_ON_REQUEST, job.budget.pictures):
        limits = job.image_limits(least_of(edge, _STILL_EDGE), count)
        stills = await codecs.in_worker(call, codecs.video.stills, payload, count=count, limits=limits)
        times = ", ".join(f"{still.seconds:.1f} s" for still in stills)
        note += f" The stills above are at {times}.{notes.about(stills[0].picture)}"
    onward = f"For any other moment, call {tool_name(call)} with seconds." if call.policy.links.tool else ""
    return Outcome("stills", [blocks.picture(still.picture) for still in stills], note, onward)


VIDEO = Converter(_is_needed, _run, _reads, failure="no stills could be made")
