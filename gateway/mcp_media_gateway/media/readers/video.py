"""A video is shown as stills of its most different scenes."""

from collections.abc import Iterable

from mcp_media_gateway.media import codecs, geometry, notes
from mcp_media_gateway.media.client import Client, least_of
from mcp_media_gateway.media.readers.reader import ArgumentSets, Reader
from mcp_media_gateway.media.values import Args, Budget, File, View

_STILLS_ON_REQUEST = 4


class Video(Reader):
    failure = "no stills could be made"

    def accepts(self, file: File, client: Client) -> bool:
        return file.type.startswith("video/") and client.takes_pictures

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        return bool(client.policy.content.video_frames) or file.block is None

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        return (("seconds", "region"),)

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View:
        policy, edge = client.policy, geometry.tile_edge(client.policy.images)
        if args.given:
            limits = geometry.limits(policy, budget, edge)
            still = await client.run(
                codecs.video.still_at, file, seconds=args.seconds or 0, limits=limits, region=args.area
            )
            return View(
                "stills",
                (still.picture,),
                sentences=(notes.region(still.picture, f"frame at {still.seconds:.1f} s"),),
            )
        video = await client.run(codecs.video.probe, file, max_pixels=policy.limits.pixels)
        extent = f"{video.width}x{video.height}, {notes.duration(video.seconds)}"
        if not (count := min(policy.content.video_frames or _STILLS_ON_REQUEST, budget.pictures)):
            return View("stills", extent=extent, offers=("seconds",))
        limits = geometry.limits(policy, budget, least_of(edge, geometry.STILL_EDGE), count)
        stills, others, is_sampled = await client.run(codecs.video.scenes, file, count=count, limits=limits)
        sentences = [
            f"Below: stills at {_times(still.seconds for still in stills)}.",
            *notes.about(stills[0].picture),
        ]
        if others:
            sentences.append(f"Other scenes are at {_times(others)}.")
        if is_sampled:
            sentences.append("A short scene may have been missed.")
        return View(
            "stills", tuple(still.picture for still in stills), extent, tuple(sentences), ("seconds",)
        )


def _times(seconds: Iterable[float]) -> str:
    return ", ".join(f"{each:.1f} s" for each in seconds)
