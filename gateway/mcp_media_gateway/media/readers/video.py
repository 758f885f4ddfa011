"""A video is shown as stills."""

from mcp_media_gateway.media import codecs, geometry, notes
from mcp_media_gateway.media.client import Client, least_of
from mcp_media_gateway.media.readers.reader import Forms, Reader
from mcp_media_gateway.media.values import Args, Budget, File, View

_STILL_EDGE = 1280
_STILLS_ON_REQUEST = 4


class Video(Reader):
    failure = "no stills could be made"

    def accepts(self, file: File, client: Client) -> bool:
        return file.type.startswith("video/") and client.takes_pictures

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        return bool(client.policy.content.video_frames) or file.block is None

    def forms(self, file: File, client: Client) -> Forms:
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
                says=(notes.region(still.picture, f"frame at {still.seconds:.1f} s"),),
            )
        video = await client.run(codecs.video.probe, file, max_pixels=policy.limits.pixels)
        extent = f"{video.width}x{video.height}, {notes.duration(video.seconds)}"
        if not (count := min(policy.content.video_frames or _STILLS_ON_REQUEST, budget.pictures)):
            return View("stills", extent=extent, offers=("seconds",))
        limits = geometry.limits(policy, budget, least_of(edge, _STILL_EDGE), count)
        stills = await client.run(codecs.video.stills, file, count=count, limits=limits)
        times = ", ".join(f"{still.seconds:.1f} s" for still in stills)
        says = (f"Below: stills at {times}.", *notes.about(stills[0].picture))
        return View("stills", tuple(still.picture for still in stills), extent, says, ("seconds",))
