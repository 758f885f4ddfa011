"""Conversions through the gateway."""

import io
import re
import socket
import struct
import zlib

import av
import pytest
from PIL import Image

from tests.harness import Run, bytes_of, stored_uris
from tests.media.model import NO_MODEL
from tests.samples import (
    MP3,
    PNG,
    SVG,
    WAV,
    audio,
    blob,
    clip,
    encoded,
    flat,
    image,
    noisy,
    opened,
    tone,
)

POINT = {"properties": {"x": {"type": "number"}, "y": {"type": "number"}}}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Run(tmp_path_factory.mktemp("convert"), "images.max_edge=500", "images.max_tiles=3") as gateway:
        yield gateway


@pytest.mark.parametrize(
    "data", [SVG, flat("BMP"), flat("TIFF"), flat("AVIF")], ids=["svg", "bmp", "tiff", "avif"]
)
def test_other_formats_are_converted_and_the_original_is_kept(gateway, data):
    block, note = gateway.blocks(image(data) | {"_meta": {"a": 1}})
    assert Image.MIME[opened(block).format] == block["mimeType"]
    assert (block["mimeType"] in ("image/png", "image/jpeg"), block["_meta"]) == (True, {"a": 1})
    assert gateway.read_back(*stored_uris(note)) == data


def test_a_format_without_a_decoder_is_linked(gateway):
    link, _ = gateway.blocks(image(b"\0\0\0\x0cJXL \r\n\x87\n" + bytes(99)))
    assert (link["type"], link["mimeType"]) == ("resource_link", "image/jxl")


def test_scaling_gives_both_sizes_and_the_copy_follows(gateway):
    arrives = image(flat("PNG", 1000, 800))
    result = gateway.through({"content": [arrives], "structuredContent": {"shot": arrives}})
    block, note = result["content"]
    assert opened(block).size == (500, 400)
    assert re.search("1000x800.*500x400", note["text"])
    assert result["structuredContent"] == {"shot": block}


@pytest.mark.parametrize("format", ["PNG", "BMP"])
def test_a_long_image_is_tiled_at_full_width(gateway, format):
    *tiles, note = gateway.blocks(image(flat(format, 400, 2500)))
    assert [opened(tile).size for tile in tiles] == [(400, 484)] * 3
    assert re.search("6 tiles.*first 3", note["text"])


def test_an_image_over_max_bytes_keeps_its_pixels_if_it_can(tmp_path):
    with Run(tmp_path, "images.max_bytes=300000") as gateway:
        block, _ = gateway.blocks(image(noisy("PNG", 600, 400)))
    assert (opened(block).size, len(block["data"]) <= 300_000) == ((600, 400), True)


def test_without_transcoding_only_size_makes_a_link(tmp_path):
    with Run(tmp_path, "images.transcode=false", "images.max_edge=100") as gateway:
        kept, link, _ = gateway.blocks(image(SVG, "image/svg+xml"), image(flat("PNG", 200, 200)))
    assert (kept, link["type"]) == (image(SVG, "image/svg+xml"), "resource_link")


def test_an_animation_that_the_client_cannot_take_gives_its_different_frames(tmp_path):
    frames = [Image.new("RGB", (40, 40), colour) for colour in ("red", "#fe0000", "#fd0000", "blue", "white")]
    with Run(tmp_path, "--profile=openai", NO_MODEL) as gateway:
        *shown, note = gateway.blocks(
            image(encoded(frames[0], "GIF", save_all=True, append_images=frames[1:]))
        )
    assert [opened(each).convert("RGB").getpixel((0, 0))[1:] for each in shown] == [
        (0, 0),
        (0, 255),
        (255, 255),
    ]
    assert re.search(r"(?s)has 5 frames\. Shown: [123], 4, 5\..*with show", note["text"])


@pytest.mark.parametrize(
    ("name", "schema", "width"),
    [
        ("browser_mouse_click_xy", POINT, 1000),
        ("Click-Tool", {"properties": {"loc": {"anyOf": [{"type": "array"}]}}}, 1000),
        ("computer", {"properties": {"coordinate": {"type": "array"}}}, 1000),
        ("dragTo", {"properties": {"startX": {}, "startY": {}}}, 1000),
        ("browser_click", {"properties": {"ref": {"type": "string"}}}, 500),
        ("move_node", POINT, 500),
        ("compress_at", POINT, 500),
    ],
)
def test_geometry_is_kept_where_the_server_clicks_by_coordinates(tmp_path, name, schema, width):
    with Run(tmp_path, "images.max_edge=500", tools=[{"name": name, "inputSchema": schema}]) as gateway:
        assert opened(gateway.blocks(image(flat("PNG", 1000, 800)))[0]).width == width


def test_where_geometry_cannot_be_kept_the_note_gives_the_factor(tmp_path):
    with Run(tmp_path, "images.keep_geometry=true", "images.max_bytes=50000") as gateway:
        block, note = gateway.blocks(image(noisy("PNG", 1200, 900)))
    factor = float(re.search(r"x and y by ([\d.]+)", note["text"])[1])
    assert factor * opened(block).width == pytest.approx(1200, abs=1)


def test_a_tool_has_its_own_policy(tmp_path):
    with Run(tmp_path, 'tools."thumb*".images.max_edge=16') as gateway:
        assert opened(gateway.blocks(image(PNG), tool="thumbnail")[0]).width == 16
        assert gateway.blocks(image(PNG)) == [image(PNG)]


def sound_of(block):
    with av.open(io.BytesIO(bytes_of(block))) as file:
        frames = list(file.decode(audio=0))
    return frames[0].sample_rate, sum(frame.samples / frame.sample_rate for frame in frames)


def test_audio_is_converted_only_where_it_must_and_can_be(tmp_path):
    unknown = audio(bytes(range(7, 200)), "audio/pcm")
    with Run(
        tmp_path, "audio.transcode=true", 'audio.formats=["audio/mpeg"]', "limits.result_bytes=90000"
    ) as gateway:
        assert gateway.blocks(audio(MP3, "audio/mpeg"), unknown) == [audio(MP3, "audio/mpeg"), unknown]
        for data, seconds in ((tone("flac", "flac"), 1), (tone("mp3", "libmp3lame", 12), 12)):
            block, note = gateway.blocks(audio(data))
            assert (block["mimeType"], sound_of(block)[1]) == ("audio/mpeg", pytest.approx(seconds, abs=0.1))
            assert gateway.read_back(*stored_uris(note)) == data


def test_the_sample_rate_is_enforced(tmp_path):
    right = audio(tone("wav", "pcm_s16le", rate=16000))
    with Run(tmp_path, "audio.transcode=true", "audio.sample_rate=16000") as gateway:
        converted, _, kept = gateway.blocks(audio(WAV), right)
    assert (sound_of(converted)[0], kept) == (16000, right)


def test_a_video_becomes_stills_and_a_link(tmp_path):
    with Run(tmp_path, "content.video_frames=3") as gateway:
        link, note, *stills = gateway.blocks(blob(clip(), "video/mp4"))
        assert gateway.read_back(link["uri"]) == clip()
    reds = [opened(still).convert("RGB").getpixel((9, 9))[0] for still in stills]
    assert reds[0] < reds[1] < reds[2]
    assert len(re.findall(r"\d\.\d s", note["text"].partition("Other scenes")[0])) == 3


def test_an_image_that_claims_too_many_pixels_costs_one_block(gateway):
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + PNG[24:29]
    claiming = PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]
    link, note, kept = gateway.blocks(image(claiming), image(PNG))
    assert (link["type"], kept) == ("resource_link", image(PNG))
    assert "pixels" in note["text"]


def test_media_that_names_a_file_or_url_reads_neither(tmp_path):
    (tmp_path / "red.png").write_bytes(flat("PNG"))
    (tmp_path / "sound.mp3").write_bytes(MP3)
    with (
        socket.create_server(("127.0.0.1", 0)) as trap,
        Run(tmp_path, "--profile=openai", NO_MODEL) as gateway,
    ):
        url = f"http://127.0.0.1:{trap.getsockname()[1]}/a"
        for name in ((tmp_path / "red.png").as_uri(), str(tmp_path / "red.png"), url):
            size = 'width="9" height="9"'
            svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image href="{name}" {size}/></svg>'
            assert opened(gateway.blocks(image(svg.encode()))[0]).convert("RGBA").getpixel((4, 4))[:3] != (
                200,
                30,
                60,
            )
        for name in (tmp_path / "sound.mp3", url):
            playlist = audio(
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{name}\n#EXT-X-ENDLIST\n".encode(),
                "audio/ogg",
            )
            assert bytes_of(gateway.blocks(playlist)[0]) == bytes_of(playlist)
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()
