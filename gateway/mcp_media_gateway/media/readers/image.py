"""An image that the client or its API would refuse becomes one that it takes, or tiles."""

from contextlib import suppress

from msgspec.structs import replace

from gateway_codecs import CodecError, Damaged, ImageHeader, Picture
from gateway_codecs.labels import SVG
from gateway_codecs.tiling import tile_regions
from mcp_media_gateway.media import codecs, geometry, notes
from mcp_media_gateway.media.client import Client, least_of
from mcp_media_gateway.media.listings import READ_STORED
from mcp_media_gateway.media.readers.paged import SOURCE
from mcp_media_gateway.media.readers.reader import ArgumentSets, Reader
from mcp_media_gateway.media.values import Args, Budget, File, View
from mcp_media_gateway.protocol.payload import decoded_size


class Image(Reader):
    replaces = True
    failure = "it could not be converted"

    def accepts(self, file: File, client: Client) -> bool:
        return file.kind == "image" or (file.type.startswith("image/") and not file.is_text)

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        policy = client.policy
        if file.block is None:
            return client.takes_pictures
        is_checked = (file.is_suspect or policy.images.verify) and policy.content.broken == "note"
        if file.kind == "image" and (is_checked or _is_unmeasured(file, client)):
            return True
        return self.must_change(file, client, budget)

    def must_change(self, file: File, client: Client, budget: Budget) -> bool:
        images, header = client.policy.images, file.header
        if file.kind != "image" or file.flaw or not images.transcode:
            return False
        if budget.must_shrink or file.type not in images.formats or geometry.is_too_large(file, client):
            return True
        return bool(
            header and (min(header[:2]) < images.min_edge or (header.animated and not images.animated))
        )

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        return (("region", "show"), ("tile", "show")) if client.takes_pictures else ()

    async def measured(self, file: File, client: Client) -> File:
        """The file with its header, where only a decoder can tell whether it is past a limit."""
        if _is_unmeasured(file, client):
            with suppress(CodecError):  # whoever converts it will say why
                return replace(file, header=await _header(file, client))
        return file

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        if file.block is None or args.given:
            return await _zoom(file, await _header(file, client), client, budget, args)
        if not self.must_change(file, client, budget):
            await _verify(file, client)
            return None
        header = await _header(file, client)
        edge, in_tiles = geometry.of(header, client.policy.images, client.uses_coordinates)
        if (
            header.animated
            and client.policy.content.video_frames > 1
            and budget.pictures != 1
            and not in_tiles
        ):
            return await _scenes(file, edge, client, budget)
        if in_tiles:
            return await _tiles(file, header, edge, client, budget)
        picture = await client.run(
            codecs.images.fit, file, limits=geometry.limits(client.policy, budget, edge)
        )
        source = f"{file.type} {header.width}x{header.height} ({notes.amount(file.size)})"
        target = f"{picture.mime} {picture.width}x{picture.height} ({notes.amount(len(picture.data))})"
        change = f"This image was converted from {source} to {target}."
        sentences, offers = (
            (change, *notes.about(picture), *_dropped_frames_note(picture)),
            ("region", *_show_argument(picture)),
        )
        view = View(
            "convert_image", (picture,), sentences=sentences, offers=offers, replaces=True, detail=change
        )
        return offering_source(view, file, client)


def offering_source(view: View, file: File, client: Client) -> View:
    """Say how to get an SVG's markup, which neither its picture nor its words show."""
    if file.type != SVG or not (client.policy.content.documents and client.policy.links.tool):
        return view
    sentence = f'member "{SOURCE}" has its markup.'
    return replace(view, sentences=(*view.sentences, sentence), offers=(*view.offers, "member"))


def _is_unmeasured(file: File, client: Client) -> bool:
    images = client.policy.images
    if file.kind != "image" or file.header or file.mime == SVG:
        return False
    may_pass = file.type in images.formats or not images.transcode
    return may_pass and bool(images.max_edge or images.max_pixels or images.min_edge)


async def _header(file: File, client: Client) -> ImageHeader:
    return file.header or await client.run(codecs.images.probe, file, max_pixels=client.policy.limits.pixels)


async def _verify(file: File, client: Client) -> None:
    """Raise Damaged if the picture does not decode. One that could not be checked passes."""
    policy = client.policy
    try:
        if (file.is_suspect or policy.images.verify) and policy.content.broken == "note":
            await client.run(codecs.images.verify, file, max_pixels=policy.limits.pixels)
    except CodecError as error:
        if isinstance(error, Damaged):
            raise


async def _scenes(file: File, edge: int, client: Client, budget: Budget) -> View:
    count = least_of(client.policy.content.video_frames, budget.pictures)
    limits = geometry.limits(client.policy, budget, least_of(edge, geometry.STILL_EDGE), count)
    frames, others, total, searched = await client.run(
        codecs.animation.scenes, file, count=count, limits=limits
    )
    change = f"This animation has {total} frames."
    sentences = [
        change,
        f"Shown: {', '.join(str(each.number + 1) for each in frames)}.",
        *notes.about(frames[0].picture),
    ]
    if others:
        sentences.append(f"Other scenes are in frames {', '.join(str(number + 1) for number in others)}.")
    if searched < total:
        sentences.append(f"Only the first {searched} were looked at.")
    pictures = tuple(each.picture for each in frames)
    kind = "stills" if len(pictures) > 1 else "convert_image"
    return View(
        kind, pictures, sentences=tuple(sentences), offers=("show", "region"), replaces=True, detail=change
    )


async def _tiles(file: File, header: ImageHeader, edge: int, client: Client, budget: Budget) -> View:
    images, total = client.policy.images, len(tile_regions(header.width, header.height, edge))
    shown = await client.run(
        codecs.images.tiles,
        file,
        limits=geometry.limits(client.policy, budget, edge),
        count=least_of(images.max_tiles, total, budget.pictures),
        total_bytes=decoded_size(least_of(budget.bytes, images.tiles_bytes)),
    )
    axis, direction = ("y", "top to bottom") if header.height > header.width else ("x", "left to right")
    factors = [notes.factor(tile) for tile in shown]
    change = (
        f"This {header.width}x{header.height} image was cut into {total} tiles that overlap, {direction}."
    )
    sentences = [
        change,
        f"They start at {axis} = {', '.join(str(getattr(tile.region, axis)) for tile in shown)}.",
    ]
    if set(factors) != {"1"}:
        each = factors[0] if len(set(factors)) == 1 else f"{', '.join(factors)} in turn"
        sentences.append(f"They are scaled down: multiply x and y by {each}, then add the start.")
    if len(shown) < total:
        sentences.append(f"Only the first {len(shown)} {'is' if len(shown) == 1 else 'are'} shown.")
        if not client.policy.links.tool:
            sentences.append("For the rest, ask the server for that part alone, or crop the original.")
    # A tile's number means the same only where `read_stored` cuts by the same size.
    is_same = edge == geometry.tile_edge(client.call.conversation.server.policy_for(READ_STORED).images)
    offers = (*(["tile"] if is_same else []), "region", *_show_argument(shown[0]))
    sentences += (*shown[0].remarks, *_dropped_frames_note(shown[0]))
    return View("tile", tuple(shown), sentences=tuple(sentences), offers=offers, replaces=True, detail=change)


async def _zoom(file: File, header: ImageHeader, client: Client, budget: Budget, args: Args) -> View:
    images = client.policy.images
    tiles = tile_regions(header.width, header.height, geometry.tile_edge(images))
    region = geometry.tile(tiles, args.tile) if args.tile else args.area
    width, height = map(min, header[:2], region[2:]) if region else header[:2]
    limits = geometry.limits(client.policy, budget, geometry.edge_for(width, height, images))
    picture = await client.run(
        codecs.images.fit, file, limits=limits, region=region, frame=(args.show or 1) - 1
    )
    sentences = [notes.region(picture, "original")]
    if len(tiles) > 1:
        sentences.append(f"It has {len(tiles)} tiles.")
    if picture.frames_dropped:
        sentences.append(f"It has {picture.frames_dropped + 1} pages or frames.")
    offers = ("region", *(["tile"] if len(tiles) > 1 else []), *_show_argument(picture))
    return View("convert_image", (picture,), sentences=tuple(sentences), offers=offers)


def _dropped_frames_note(picture: Picture) -> tuple[str, ...]:
    if not picture.frames_dropped:
        return ()
    return (f"{picture.frames_dropped} further frames or pages were left out.",)


def _show_argument(picture: Picture) -> tuple[str, ...]:
    return ("show",) if picture.frames_dropped else ()
