"""Converted images are judged by Pillow, which shares no decoding or scaling code with the library."""

import io
import os
import pickle
import random
import socket
import struct
import subprocess
import sys
import time
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import pyvips
from PIL import Image, ImageCms, ImageDraw, ImageOps

from gateway_codecs import (
    CodecError,
    Damaged,
    ImageLimits,
    Picture,
    Region,
    TooLarge,
    Unsupported,
    images,
    sniff,
)
from gateway_codecs.images import writers
from gateway_codecs.images.fitting import fit_source
from gateway_codecs.images.source import Source, vips_load
from gateway_codecs.tiling import is_long, tile_regions

pillow_heif.register_heif_opener()

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"
RASTERS = {".png", ".apng", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".ico", ".psd", ".jp2"}
RASTERS |= {".avif", ".heic", ".heif"}
ANY = ImageLimits()
PNG = ImageLimits(("image/png",))
JPEG = ImageLimits(("image/jpeg",))


def photo(width: int = 400, height: int = 300) -> Image.Image:
    chance = np.random.default_rng(1)
    blobs = Image.fromarray(chance.integers(40, 215, (6, 8, 3), np.uint8)).resize((width, height))
    return Image.fromarray((np.asarray(blobs) + chance.normal(0, 3, (height, width, 1))).astype(np.uint8))


def page(width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "white")
    for y in range(0, height, 24):
        ImageDraw.Draw(image).text((8, y), f"Line {y} says {y**7:x} " * 3, "navy", font_size=15)
    return image


def cutout() -> Image.Image:
    """Red, in a surround that is invisible and green."""
    image = Image.new("RGBA", (64, 64), (0, 255, 0, 0))
    image.paste((255, 0, 0, 255), (16, 16, 48, 48))
    return image


def save(image: Image.Image, format: str, **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def shown(picture: Picture) -> Image.Image:
    image = Image.open(io.BytesIO(picture.data))
    assert (image.get_format_mimetype(), image.size) == (picture.mime, (picture.width, picture.height))
    return image


def as_viewed(data: bytes) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        levels = np.asarray(image)
        alpha = 255 * (levels != image.info.get("transparency"))
        return Image.fromarray(np.dstack([levels >> 8, alpha]).astype(np.uint8))
    if profile and profile[16:20] != b"GRAY":
        mode = "RGBA" if image.mode == "RGBA" else "RGB"
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
    return image


def difference(one: Image.Image, other: Image.Image) -> float:
    """The mean error in levels, over white or over black, whichever is worse."""
    assert one.size == other.size

    def over(colour: str, image: Image.Image) -> np.ndarray:
        laid = Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA"))
        return np.asarray(laid.convert("RGB"), np.int16)

    colours = ("white", "black") if one.has_transparency_data or other.has_transparency_data else ("white",)
    return max(np.abs(over(colour, one) - over(colour, other)).mean() for colour in colours)


def error(picture: Picture, expected: Image.Image) -> float:
    """The difference, given the background that the picture says it has."""
    for name in ("white", "grey", "black"):
        if f"Its transparent parts are drawn on {name}." in picture.remarks:
            expected = Image.alpha_composite(Image.new("RGBA", expected.size, name), expected.convert("RGBA"))
    return difference(shown(picture), expected)


def svg(attributes: str, body: str = '<rect width="100%" height="100%" fill="red"/>') -> bytes:
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xi="http://www.w3.org/2001/XInclude"'
    return f"<svg {namespaces} {attributes}>{body}</svg>".encode()


@pytest.mark.parametrize(
    "path",
    sorted(path for path in CORPUS.glob("*/*") if path.suffix.lower() in RASTERS),
    ids=lambda path: path.name,
)
def test_corpus_image_converts_to_what_pillow_sees(path: Path) -> None:
    data = path.read_bytes()
    expected, picture = as_viewed(data), images.fit(data, ANY)
    assert images.probe(data)[:2] == expected.size
    assert images.verify(data) == images.probe(data)
    assert error(picture, expected) < (2 if picture.mime == "image/png" else 6)


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        (format, mode)
        for format, modes in {
            "PNG": "1 L LA P RGB RGBA I;16",
            "JPEG": "L RGB CMYK",
            "GIF": "P",
            "WEBP": "RGB RGBA",
            "TIFF": "1 L LA P RGB RGBA CMYK I;16",
            "BMP": "1 L P RGB",
            "ICO": "RGBA",
            "JPEG2000": "L LA RGB RGBA I;16",
            "AVIF": "RGB RGBA",
            "HEIF": "L RGB RGBA",
            "QOI": "RGB RGBA",
        }.items()
        for mode in modes.split()
    ],
)
def test_format_converts_whole_and_is_refused_when_cut_short(format: str, mode: str) -> None:
    image = photo(131, 77)
    if mode.endswith("A"):
        image.putalpha(Image.linear_gradient("L").resize(image.size))
    if mode == "I;16":
        image = Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257)
    data = save(image.convert(mode), format)
    expected = as_viewed(data)
    images.verify(data + b"\nsome bytes after the end")
    assert images.probe(data) == (*expected.size, False)
    assert error(images.fit(data, PNG), expected) < 2
    small = images.fit(data, PNG._replace(max_edge=30))
    assert error(small, expected.convert("RGBA").resize(small[2:4], Image.Resampling.LANCZOS)) < 7
    for job in (images.verify, lambda cut: images.fit(cut, ImageLimits(max_edge=30))):
        with pytest.raises(Damaged):
            job(data[: len(data) * 3 // 4])
    with pytest.raises(TooLarge):
        images.probe(data, max_pixels=1000)


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "P", "1"])
def test_icon_gives_its_largest_bitmap(mode: str) -> None:
    image = cutout() if mode == "RGBA" else cutout().convert("RGB").convert(mode)
    data = save(image, "ICO", bitmap_format="bmp", sizes=[(16, 16), (64, 64)])
    assert difference(shown(images.fit(data, ANY)), as_viewed(data)) == 0


def test_icon_mask_becomes_alpha() -> None:
    data = save(Image.new("RGB", (32, 32), "red"), "ICO", bitmap_format="bmp", sizes=[(32, 32)])
    image = shown(images.fit(data[:-64] + b"\xff" * 64, ANY))
    assert (image.getpixel((0, 0))[3], image.getpixel((0, 31))) == (0, (255, 0, 0, 255))


@pytest.mark.parametrize("top", [1, 255])
def test_float_tiff_keeps_its_brightness(top: int) -> None:
    data = save(Image.new("F", (8, 8), top * 0.5), "TIFF")
    assert shown(images.fit(data, ANY)).getpixel((0, 0)) == 127


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_whole_and_region_come_out_upright(format: str, orientation: int) -> None:
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = save(photo(160, 120), format, exif=exif)
    expected = as_viewed(data)
    assert images.probe(data)[:2] == expected.size
    assert difference(shown(images.fit(data, PNG)), expected) < 2
    part = images.fit(data, PNG._replace(max_edge=40), Region(8, 20, 80, 40))
    assert difference(shown(part), expected.crop((8, 20, 88, 60)).resize((40, 20))) < 3


def test_a_webp_of_any_shape_keeps_its_colour_when_scaled() -> None:
    chance = random.Random(1)
    for _ in range(60):
        size = [chance.choice([1, 2, 3, 8, 17, chance.randint(1, 500)]) for _ in range(2)]
        data, edge = save(Image.new("RGB", size, "red"), "WEBP"), chance.choice([1, 7, 50, 333])
        picture = images.fit(data, PNG._replace(max_edge=edge))
        assert max(picture[2:4]) == min(edge, max(size))
        assert difference(shown(picture), Image.new("RGB", picture[2:4], "red")) < 3


def test_region_is_clipped_or_refused() -> None:
    data = save(photo(), "PNG")
    picture = images.fit(data, ANY, Region(-10, 250, 60, 500))
    assert picture[2:] == (50, 50, Region(0, 250, 50, 50), 400, 300, 0, ())
    for region in (Region(400, 0, 5, 5), Region(-5, 0, 5, 5), Region(9, 9, 0, 5)):
        with pytest.raises(CodecError):
            images.fit(data, ANY, region)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_profile_is_applied_and_metadata_dropped(format: str) -> None:
    exif = Image.Exif()
    exif[0x010E] = "a private caption"
    profile = bytes(pyvips.Operation.call("profile_load", "p3"))
    data = save(Image.new("RGB", (64, 64), (200, 90, 60)), format, icc_profile=profile, exif=exif)
    picture = images.fit(data, ANY)
    assert (
        difference(shown(picture), as_viewed(data))
        < 2
        < difference(shown(picture), Image.open(io.BytesIO(data)))
    )
    assert b"private" not in picture.data
    assert not {"icc_profile", "exif"} & shown(picture).info.keys()


def test_broken_profile_is_ignored() -> None:
    data = save(photo(), "JPEG", icc_profile=b"not a profile" * 20)
    assert difference(shown(images.fit(data, PNG)), Image.open(io.BytesIO(data))) < 1


def test_alpha_is_laid_on_white_and_hidden_colour_stays_hidden() -> None:
    data = save(cutout(), "PNG")
    assert shown(images.fit(data, JPEG)).getpixel((0, 0)) == (255, 255, 255)
    pixels = np.asarray(shown(images.fit(data, ImageLimits(max_edge=23))))
    assert pixels[pixels[..., 3] > 8][:, 1].max() < 8


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "QOI"])
@pytest.mark.parametrize("top", [0, 40], ids=["from the first row", "under an opaque row"])
def test_hidden_colour_stays_hidden_wherever_the_transparency_starts(format: str, top: int) -> None:
    image = Image.new("RGBA", (300, 300), (200, 0, 100, 255))
    for left in range(20, 280, 40):
        image.paste((0, 255, 0, 0), (left, top, left + 20, 300))
    data = save(image, format, lossless=True, exact=True)
    picture = images.fit(data, PNG._replace(max_edge=170))
    assert error(picture, image.resize((170, 170), Image.Resampling.LANCZOS)) < 4
    red, green, _, _ = np.asarray(shown(picture).convert("RGBA"), np.int16).T
    assert (green - red).max() <= 0


@pytest.mark.parametrize(("side", "alpha", "most_error"), [(400, 255, 0), (400, 2, 0), (2100, 255, 45)])
def test_scaling_keeps_the_colour_beside_transparency(side: int, alpha: int, most_error: int) -> None:
    image = Image.new("RGBA", (side, side), (0, 255, 0, 0))
    image.paste((200, 100, 50, alpha), (side // 4, side // 4, side // 2, side // 2))
    pixels = np.asarray(shown(images.fit(save(image, "PNG"), PNG._replace(max_edge=170))), np.int16)
    assert np.abs(pixels[pixels[..., 3] > alpha / 2][:, :3] - (200, 100, 50)).max() <= most_error
    assert tuple(pixels[64, 64]) == (200, 100, 50, alpha)


def test_a_png_that_repeats_from_above_is_not_passed_over() -> None:
    x = np.tile(np.arange(1600), (1200, 1))
    data = save(Image.fromarray(np.dstack([x * 255 // 1600, x * 3 % 256, x % 7]).astype(np.uint8)), "PNG")
    size = len(images.fit(data, PNG).data)
    assert images.fit(data, ImageLimits(max_bytes=2 * size)).mime == "image/png"


@pytest.mark.parametrize("pitch", [16, 18, 24, 29, 36, 48, 72])
def test_the_spacing_of_lines_does_not_mislead_an_estimate(pitch: int) -> None:
    image = Image.new("RGB", (1200, 1000), "white")
    for y in range(0, 1000, pitch):
        ImageDraw.Draw(image).text((8, y), f"Line {y} says {(y + 99) ** 7:x} " * 9, "navy", font_size=13)
    drafts = writers.Drafts(pyvips.Image.new_from_buffer(save(image, "PNG"), ""), ANY.formats)
    assert drafts.size(writers.JPEG) == pytest.approx(drafts.file(writers.JPEG).size, rel=0.1)


@pytest.mark.parametrize(
    ("data", "mime"),
    [
        (save(photo(), "PNG"), "image/jpeg"),
        (save(photo().convert("RGBA"), "PNG"), "image/jpeg"),
        (save(page(600, 400), "BMP"), "image/png"),
        (save(page(600, 400), "JPEG"), "image/jpeg"),
        (save(cutout(), "TIFF"), "image/png"),
    ],
    ids=["photo", "opaque alpha", "text", "text already lossy", "alpha"],
)
def test_format_suits_the_content(data: bytes, mime: str) -> None:
    assert images.fit(data, ANY).mime == mime


@pytest.mark.parametrize("mime", ANY.formats)
@pytest.mark.parametrize("max_bytes", [0, 20_000, 2000])
def test_any_one_format_will_do(mime: str, max_bytes: int) -> None:
    for image in (photo(), page(500, 300), cutout()):
        picture = images.fit(save(image, "TIFF"), ImageLimits((mime,), max_bytes=max_bytes))
        assert shown(picture).get_format_mimetype() == mime
        assert not max_bytes or len(picture.data) <= max_bytes


def test_quality_gives_way_before_size_in_few_encodes(monkeypatch: pytest.MonkeyPatch) -> None:
    data, encodes, original = save(photo(1200, 900), "BMP"), [], writers.Writer.write

    def counted(writer: writers.Writer, pixels: pyvips.Image) -> writers.Encoded:
        if pixels.width > pixels.height / 2:  # not a trial on a narrow sample
            encodes.append(writer)
        return original(writer, pixels)

    monkeypatch.setattr(writers.Writer, "write", counted)
    best = len(images.fit(data, ANY).data)
    assert len(encodes) == 1
    for share, keeps_size, most_encodes in ((0.7, True, 2), (0.1, False, 4)):
        encodes.clear()
        picture = images.fit(data, ImageLimits(max_bytes=int(best * share)))
        assert 0.7 * best * share < len(picture.data) <= best * share
        assert (picture.width == 1200) == keeps_size
        assert len(encodes) <= most_encodes


def test_graphic_just_over_its_limit_stays_lossless() -> None:
    image = page(900, 600)
    data = save(image, "BMP")
    picture = images.fit(data, ImageLimits(max_bytes=len(images.fit(data, ANY).data) - 1))
    assert difference(shown(picture), image) == 0


@pytest.mark.parametrize(
    ("size", "limits", "expected"),
    [
        ((400, 300), ImageLimits(max_edge=2000), (400, 300)),
        ((1001, 333), ImageLimits(max_edge=100), (100, 33)),
        ((5000, 1), ImageLimits(max_edge=100), (100, 1)),
        ((1, 5000), ImageLimits(max_edge=1), (1, 1)),
        ((20_000, 4), ImageLimits(("image/webp",)), (16_383, 3)),
    ],
)
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_output_size(
    format: str, size: tuple[int, int], limits: ImageLimits, expected: tuple[int, int]
) -> None:
    assert shown(images.fit(save(photo(*size), format), limits)).size == expected


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_first_frame_is_kept_and_the_rest_counted(format: str) -> None:
    first, *rest = (photo(64, 64).rotate(90 * turn) for turn in range(3))
    data = save(first, format, save_all=True, append_images=rest)
    picture = images.fit(data, ANY)
    images.verify(data)
    assert (picture.frames_dropped, images.probe(data).animated) == (2, True)
    assert difference(shown(picture), first) < 6
    if format != "TIFF":
        with pytest.raises(Damaged):
            images.verify(data[:-40])


@pytest.mark.parametrize(
    ("attributes", "size"),
    [
        ('width="40" height="20"', (256, 128)),
        ('viewBox="0 0 300 100"', (300, 100)),
        ('width="100%" height="100%" viewBox="0 0 300 100"', (300, 100)),
        ('width="2000000" height="1000000"', (500, 250)),
        ('width="2e9" height="1e9"', (500, 250)),
    ],
)
def test_svg_size(attributes: str, size: tuple[int, int]) -> None:
    image = shown(images.fit(svg(attributes), ImageLimits(max_edge=500)))
    assert (image.size, image.convert("RGB").getpixel((size[0] - 2, size[1] - 2))) == (size, (255, 0, 0))


def test_svg_without_a_size_takes_that_of_its_drawing() -> None:
    assert shown(images.fit(svg("", '<rect width="700" height="300"/>'), ANY)).size == (700, 300)


@pytest.mark.parametrize(
    "label",
    [
        '<text x="60" y="25">a&nbsp;b</text>',
        '<foreignObject x="50" width="50" height="50"><div><p>a &amp; b<br>c</p></div></foreignObject>',
    ],
)
def test_svg_text_that_only_a_browser_draws_is_kept(label: str) -> None:
    drawing = svg('width="100" height="50"', label)
    plain = shown(images.fit(svg('width="100" height="50"', '<text y="25">a</text>'), ANY))
    if plain.getbbox() is None:
        pytest.skip("no font is installed")
    assert ImageOps.invert(shown(images.fit(drawing, ANY))).getbbox()[0] >= 128


def says_a_font_is_missing(drawing: bytes) -> bool:
    return any("no installed font" in remark for remark in images.fit(drawing, ANY).remarks)


# No font has the unassigned U+0379 and U+50000, whatever is installed.
@pytest.mark.parametrize(
    ("body", "is_missing"),
    [
        ("<text>a \u0379</text>", True),
        ("<text><tspan>&#x50000;</tspan></text>", True),
        ("<text><![CDATA[\u0379]]></text>", True),
        ('<foreignObject width="50" height="50"><p>\u0379</p></foreignObject>', True),
        ("<text>Gr\u00f6\u00dfe &lt; 5 \u00b0C\u200b\u00a0e\u0301</text>", False),
        ("<title>\u0379</title><!-- \u0379 --><text id='\u0379'>a<title>\u0379</title></text>", False),
        ('<g style="display: none"><text>\u0379</text></g><text>a</text>', False),
        ('<switch><text systemLanguage="tlh">\u0379</text><text>a</text></switch>', False),
    ],
)
def test_svg_text_without_a_font_is_remarked_on(body: str, is_missing: bool) -> None:
    if not is_missing and says_a_font_is_missing(svg('width="50" height="50"', "<text>a</text>")):
        pytest.skip("no font is installed")
    drawing = svg('width="50" height="50"', body)
    assert says_a_font_is_missing(drawing) == is_missing
    assert says_a_font_is_missing(b"\xef\xbb\xbf" + drawing) == is_missing


@pytest.mark.skipif(sys.platform != "linux", reason="fonts may not come from fontconfig")
def test_without_any_font_only_an_svg_with_text_is_remarked_on(tmp_path: Path) -> None:
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    drawings = [svg('width="50" height="50"', body) for body in ("<text>Total</text>", "<text> </text>")]
    script = f"""if True:
        from gateway_codecs import ImageLimits, images
        print([any("font" in each for each in images.fit(d, ImageLimits()).remarks) for d in {drawings}])
    """
    env = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"[True, False]\n"


def test_svg_reads_no_file_and_no_url(tmp_path: Path) -> None:
    picture, text = tmp_path / "red.png", tmp_path / "words.txt"
    Image.new("RGB", (50, 50), "red").save(picture)
    text.write_text("WWWW")
    with socket.create_server(("127.0.0.1", 0)) as server:
        places = (picture, picture.as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/red.png")
        body = "".join(f'<image href="{place}" width="50" height="50"/>' for place in places)
        body += (
            f'<text y="20"><xi:include href="{text.as_uri()}" parse="text"><xi:fallback/></xi:include></text>'
        )
        assert shown(images.fit(svg('width="50" height="50"', body), ANY)).getbbox() is None
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_claimed_size_is_refused_from_the_header() -> None:
    png, bmp = save(photo(8, 8), "PNG"), save(photo(8, 8), "BMP")
    header = b"IHDR" + struct.pack(">II", 2_000_000_000, 90_000) + png[24:29]
    huge_png = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    for data in (huge_png, bmp[:18] + struct.pack("<ii", 90_000, -90_000) + bmp[26:]):
        with pytest.raises(TooLarge):
            images.fit(data, ANY)


def test_what_cannot_be_done_says_why(monkeypatch: pytest.MonkeyPatch) -> None:
    data, heic = save(photo(), "PNG"), save(photo(64, 64), "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    for source, limits, kind in (
        (b"", ANY, Unsupported),
        (b"\0\0\0\x0cJXL \r\n\x87\n" + bytes(30), ANY, Unsupported),
        (heic, ANY, Unsupported),
        (svg('width="9" height="9"')[:-9], ANY, Damaged),
        (data, ImageLimits(("image/bmp",)), Unsupported),
        (data, ImageLimits(max_bytes=40), TooLarge),
    ):
        with pytest.raises(kind):
            images.fit(source, limits)


def test_decoders_load_only_where_needed() -> None:
    picture = images.fit(save(photo(8, 8), "PNG"), ANY)
    script = """if True:
        import pickle, sys, gateway_codecs.tiling
        picture = pickle.load(sys.stdin.buffer)
        assert "pyvips" not in sys.modules
        from gateway_codecs import ImageLimits, images
        images.fit(picture.data, ImageLimits())
        assert not {"av", "PIL", "mcp_media_gateway"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", script], input=pickle.dumps(picture)).returncode == 0


@pytest.mark.parametrize(
    ("width", "height", "sizes"),
    [
        (1280, 10_000, [(1280, 1734)] * 6),
        (3840, 20_000, [(3840, 3461)] * 6),
        (4500, 100, [(1554, 100)] * 3),
        (3840, 2160, [(1960, 1120)] * 4),
        (10, 10, [(10, 10)]),
    ],
)
def test_tile_regions(width: int, height: int, sizes: list[tuple[int, int]]) -> None:
    regions = tile_regions(width, height, 2000)
    assert [region[2:] for region in regions] == sizes
    assert all((one.y, one.x) < (other.y, other.x) for one, other in pairwise(regions))
    assert tile_regions(width, height, 0) == [(0, 0, width, height)]


def test_long_is_over_three_to_one() -> None:
    assert [is_long(100, 300), is_long(100, 301), is_long(301, 100)] == [False, True, True]


@pytest.mark.parametrize("size", [(200, 1300), (450, 2000), (2000, 450), (700, 500)])
def test_tiles_show_their_regions(size: tuple[int, int]) -> None:
    image = photo(*size)
    tiles = images.tiles(save(image, "BMP"), PNG._replace(max_edge=300), 5)
    assert [tile.region for tile in tiles] == tile_regions(*size, 300)[:5]
    for tile in tiles:
        x, y, width, height = tile.region
        assert max(tile.width, tile.height) <= 300
        assert difference(shown(tile), image.crop((x, y, x + width, y + height)).resize(tile[2:4])) < 3


def test_tiles_cover_the_image_and_overlap_by_a_line() -> None:
    chance = random.Random(1)
    for _ in range(300):
        width, height, edge = chance.randint(1, 5000), chance.randint(1, 30_000), chance.randint(320, 3000)
        regions = tile_regions(width, height, edge)
        for spans, length in (({r[::2] for r in regions}, width), ({r[1::2] for r in regions}, height)):
            assert (min(spans)[0], sum(max(spans))) == (0, length)
            assert all(sum(one) - other[0] >= 80 for one, other in pairwise(sorted(spans)))
        assert max(regions[0][2:]) <= (max(edge, min(width, height)) if is_long(width, height) else edge)


def test_tiles_lose_quality_then_size_and_last_their_end() -> None:
    data, limits = save(photo(400, 2000), "BMP"), JPEG._replace(max_edge=500)
    best = sum(len(tile.data) for tile in images.tiles(data, limits, 8))
    outcomes = []
    for share in (1, 0.5, 0.12, 0.1, 0.08, 0.04, 0.008):
        tiles = images.tiles(data, limits, 8, int(best * share))
        assert sum(len(tile.data) for tile in tiles) <= best * share
        outcomes.append((len(tiles), tiles[0].width))
    assert outcomes == sorted(outcomes, reverse=True)
    assert outcomes[:2] == [(5, 400)] * 2
    assert any(count == 5 and width < 400 for count, width in outcomes)
    assert {width for count, width in outcomes if 1 < count < 5} == {280}
    assert outcomes[-1] < (1, 280)
    capped = images.tiles(data, limits._replace(max_bytes=900), 8)
    assert [(sniff(tile.data), len(tile.data) <= 900) for tile in capped] == [("image/jpeg", True)] * 5


def test_a_long_page_of_text_fits_whole_with_its_hues() -> None:
    image, chance = Image.new("RGB", (1280, 10_000), "white"), random.Random(1)
    line = Image.new("RGB", (4000, 24), "white")
    for x in range(0, 4000, 80):
        ink = chance.choice(["#222"] * 8 + ["blue", "red"])
        ImageDraw.Draw(line).text((x, 2), f"{chance.getrandbits(32):x}", ink, font_size=15)
    for y in range(0, 10_000, 24):
        image.paste(line.crop((x := chance.randrange(2700), 0, x + 1280, 24)), (0, y))
    data, limits = save(image, "BMP"), ImageLimits(max_edge=2000)
    roomy = images.tiles(data, limits, 8)
    assert [tile.remarks for tile in roomy] == [()] * 6
    assert shown(roomy[-1]).mode == "P"
    total = sum(len(tile.data) for tile in roomy) * 9 // 10
    tiles = images.tiles(data, limits, 8, total)
    assert [tile.width for tile in tiles] == [1280] * 6
    assert sum(len(tile.data) for tile in tiles) <= total
    assert any(tile.remarks for tile in tiles)
    for tile in tiles:
        assert error(tile, image.crop((0, tile.region.y, 1280, tile.region.y + tile.height))) < 6
        red, _, blue = np.asarray(shown(tile).convert("RGB"), int)[-500:].T
        assert (red - blue).max() > 60 < (blue - red).max()


@pytest.mark.parametrize("bands", [3, 4])
def test_a_dense_png_decodes_exactly_and_damage_is_noticed(bands: int) -> None:
    pixels = np.random.default_rng(1).integers(1, 256, (900, 1000, bands), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    data = file.getvalue()
    assert len(data) > 2_000_000
    assert error(images.fit(data, PNG), Image.fromarray(pixels)) <= (bands == 4)
    assert error(images.fit(data, PNG, Region(5, 5, 9, 9)), Image.fromarray(pixels[5:14, 5:14])) <= (
        bands == 4
    )
    for damaged in (data[:-100_000], data[:-100_000] + bytes(50) + data[-99_950:]):
        with pytest.raises(Damaged):
            images.verify(damaged)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_any_frame_can_be_shown(format: str) -> None:
    frames = [photo(64, 64).rotate(90 * turn) for turn in range(3)]
    data = save(frames[0], format, save_all=True, append_images=frames[1:])
    for number, frame in enumerate(frames):
        assert error(images.fit(data, PNG, frame=number), frame) < 6
    assert error(images.fit(data, PNG, Region(8, 8, 20, 30), 2), frames[2].crop((8, 8, 28, 38))) < 6
    for number in (3, -1):
        with pytest.raises(CodecError, match="has 3 pages or frames"):
            images.fit(data, ANY, frame=number)


def spoilt(data: bytes, share: float) -> bytes:
    at = int(len(data) * share)
    return data[:at] + random.Random(1).randbytes(300).replace(b"\xff", b"\xfe") + data[at + 300 :]


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("PNG", {}),
        ("PNG", {"compress_level": 0}),
        ("JPEG", {}),
        ("JPEG", {"restart_marker_rows": 1}),
        ("JPEG", {"progressive": True}),
        ("GIF", {}),
        ("AVIF", {}),
        ("TIFF", {"compression": "tiff_lzw"}),
        ("TIFF", {"compression": "tiff_adobe_deflate"}),
    ],
)
@pytest.mark.parametrize("share", [0.4, 0.8])
def test_damage_in_the_middle_is_not_hidden(format: str, options: dict[str, object], share: float) -> None:
    data = save(photo(), format, **options)
    at = int(len(data) * share)
    damaged = data[:at] + data[at + 900 :] if format == "JPEG" else spoilt(data, share)
    for job in (images.verify, lambda file: images.fit(file, ImageLimits(max_edge=100))):
        with pytest.raises(Damaged):
            job(damaged)


@pytest.mark.parametrize("format", ["GIF", "PNG"])
def test_damage_in_a_later_frame_is_found(format: str) -> None:
    first, *rest = (photo(128, 128).rotate(90 * turn) for turn in range(3))
    with pytest.raises(Damaged):
        images.verify(spoilt(save(first, format, save_all=True, append_images=rest), 0.5))


def oddities() -> dict[str, bytes]:
    jpeg, png, gif = (save(photo(), format) for format in ("JPEG", "PNG", "GIF"))
    restarts, progressive = (
        save(photo(), "JPEG", restart_marker_rows=1),
        save(photo(), "JPEG", progressive=True),
    )
    scan = jpeg.index(b"\xff\xda")
    return {
        "bytes between segments": jpeg[:scan] + b"stray" * 9 + jpeg[scan:],
        "bytes before the end": progressive[:-2] + bytes(500) + progressive[-2:],
        "padding before a restart": restarts.replace(b"\xff\xd1", bytes(12) + b"\xff\xd1"),
        "a later JFIF": jpeg.replace(b"JFIF\0\1", b"JFIF\0\2"),
        "zeroed scan parameters": jpeg[: scan + 12] + b"\0" + jpeg[scan + 13 :],
        "broken EXIF": save(photo(), "JPEG", exif=b"Exif\0\0II*\0" + b"\xee" * 40),
        "a wrong checksum of a text": png[:33] + b"\0\0\0\3tEXta\0b\0\0\0\0" + png[33:],
        "a broken PNG profile": save(photo(), "PNG", icc_profile=b"not a profile" * 20),
        "no GIF trailer": gif[:-1],
        "a stray byte before the GIF trailer": gif[:-1] + b"\0;",
    }


@pytest.mark.parametrize(("name", "data"), oddities().items(), ids=oddities())
def test_what_viewers_overlook_costs_nothing(name: str, data: bytes) -> None:
    assert images.verify(data) == (400, 300, False)
    assert error(images.fit(data, PNG), photo()) < 6
    assert error(images.fit(data, ImageLimits(max_edge=280)), photo().resize((280, 210))) < 6


def test_a_harmless_warning_does_not_cover_for_damage() -> None:
    data = oddities()["a later JFIF"]
    with pytest.raises(Damaged):
        images.verify(data[:3000] + data[5000:])


@pytest.mark.parametrize(
    ("size", "max_edge", "expected", "remark"),
    [
        ((16, 14), 0, (48, 42), "enlarged 3 times"),
        ((1, 1), 0, (32, 32), "enlarged 32 times"),
        ((100, 10), 200, (100, 32), "top left 100x10"),
        ((4000, 2), 2000, (2000, 32), "top left 2000x1"),
        ((32, 32), 0, (32, 32), ""),
    ],
)
def test_least_size(size: tuple[int, int], max_edge: int, expected: tuple[int, int], remark: str) -> None:
    data = save(Image.new("RGB", size, "red"), "PNG")
    picture = images.fit(data, ImageLimits(max_edge=max_edge, min_edge=32))
    assert (shown(picture).size, shown(picture).getpixel((0, 0))) == (expected, (255, 0, 0))
    assert [remark in each for each in picture.remarks] == [True] * bool(remark)


def test_a_picture_that_just_fits_at_the_lowest_quality_keeps_its_size(monkeypatch) -> None:
    data, estimate = save(photo(1200, 900), "JPEG", quality=95), writers.Drafts.size

    def too_high(drafts: writers.Drafts, writer: writers.Writer) -> float:
        return (
            estimate(drafts, writer) if drafts.is_written(writer) else 1.05 * writer.write(drafts.pixels).size
        )

    monkeypatch.setattr(writers.Drafts, "size", too_high)
    lowest = writers.JPEG.at(writers.LOW_QUALITY).write(pyvips.Image.new_from_buffer(data, ""))
    picture = images.fit(data, ImageLimits(("image/jpeg",), max_bytes=lowest.size))
    assert (shown(picture).size, len(picture.data)) == ((1200, 900), lowest.size)


@pytest.mark.parametrize(
    ("inks", "background"),
    [(["black"], 255), (["navy", "red"], 255), (["white"], 0), (["black", "white", "white"], 128)],
)
@pytest.mark.parametrize("limits", [ANY, JPEG])
def test_what_would_vanish_gets_a_background(inks: list[str], background: int, limits: ImageLimits) -> None:
    body = "".join(f'<circle cx="{4 + 8 * n}" cy="12" r="3" fill="{ink}"/>' for n, ink in enumerate(inks))
    picture = images.fit(svg('width="24" height="24"', body), limits)
    assert (shown(picture).size, shown(picture).getpixel((0, 0))) == ((256, 256), (background,) * 3)
    assert "drawn on" in picture.remarks[0]


def test_a_shape_that_is_only_in_the_alpha_survives_its_loss() -> None:
    image = Image.new("RGB", (64, 64), "red")
    image.putalpha(cutout().getchannel("A"))
    assert shown(images.fit(save(image, "PNG"), ANY)).convert("RGB").getbbox() == (16, 16, 48, 48)


@pytest.mark.parametrize("format", ["PNG", "JPEG2000", "TIFF"])
def test_faint_16_bit_grey_is_stretched_alike_in_every_region(format: str) -> None:
    ramp = Image.linear_gradient("L")
    data = save(Image.fromarray(np.asarray(ramp, np.uint16) * 2 + 100), format)
    picture = images.fit(data, PNG)
    assert picture.remarks == ("Its values are stretched, so that 100 is black and 610 is white.",)
    assert (
        error(picture, ramp) == error(images.fit(data, PNG, Region(0, 0, 9, 9)), ramp.crop((0, 0, 9, 9))) == 0
    )


@pytest.mark.parametrize("is_12_bit", [False, True])
def test_deep_grey_heic(is_12_bit: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(pillow_heif.options, "SAVE_HDR_TO_12_BIT", is_12_bit)
    grey = photo(128, 96).convert("L")
    data = save(Image.fromarray(np.asarray(grey, np.uint16) * 257), "HEIF", quality=95)
    assert error(images.fit(data, PNG), grey) < 2


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("is_written_meanwhile", [False, True])
def test_rows_that_have_left_the_loader_are_decoded_again(format, is_written_meanwhile):
    file = io.BytesIO()
    photo(200, 4000).save(file, format)
    loads = []

    def load(_scale):
        loads.append(image := vips_load(format.lower(), file.getvalue()))
        if len(loads) == 1:  # as if the other threads had run far ahead
            image.crop(0, 3990, 200, 10).avg()
        return image

    source = Source((200, 4000), load, is_lossy=is_written_meanwhile)
    late, in_time = (fit_source(source, ImageLimits(max_edge=2400)) for _ in range(2))
    assert len(loads) == 3
    assert late == in_time


@pytest.mark.parametrize("draw", [photo, page])
@pytest.mark.parametrize("max_bytes", [0, 400_000, 60_000, 9000])
def test_a_png_that_is_written_while_it_is_decoded_gives_what_a_bitmap_does(draw, max_bytes):
    image, limits = draw(900, 700), ImageLimits(max_edge=600, max_bytes=max_bytes)
    streamed, plain = (images.fit(save(image, format), limits) for format in ("PNG", "BMP"))
    assert (streamed.mime, len(streamed.data)) == (plain.mime, len(plain.data))
    assert difference(shown(streamed), shown(plain)) == 0


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("mime", ANY.formats)
@pytest.mark.parametrize("max_edge", [0, 700, 200])
def test_an_encoder_that_runs_beside_the_decoder_does_not_hide_a_missing_end(format, mime, max_edge):
    with pytest.raises(Damaged):
        images.fit(save(photo(300, 1000), format)[:-200], ImageLimits((mime,), max_edge=max_edge))


def test_time_grows_in_step_with_height():
    def cpu_seconds(height, times):
        data, began = save(Image.new("RGB", (1, height), "red"), "PNG"), time.process_time()
        for _ in range(times):
            assert images.fit(data, ANY).height == height
        return time.process_time() - began

    # As many rows on both sides, since one small picture takes less than a tick of Windows' clock.
    assert cpu_seconds(400_000, times=1) < 3 * cpu_seconds(16_000, times=25)
