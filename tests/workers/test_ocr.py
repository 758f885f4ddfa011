"""OCR and scenes in a worker, which is confined and has a cap on its memory."""

import pytest

from gateway_codecs import Document, Frames, ImageLimits, Scenes
from mcp_media_gateway.protocol.payload import Payload
from tests.codecs.test_ocr import RECEIPT_TEXT, needs_ocr, receipt, saved
from tests.codecs.test_scenes import animated
from tests.samples import clip
from tests.workers.test_pool import pool

pytestmark = pytest.mark.anyio


@needs_ocr
async def test_a_page_is_read():
    async with pool() as (workers, _):
        page = Payload.of(saved(receipt(), "PDF"))
        document = await workers.run("gateway_codecs.ocr.read_page", Document, page, 0, number=1)
    assert document.parts == (RECEIPT_TEXT,)


async def test_scenes_are_found():
    asked = {"count": 2, "limits": ImageLimits()}
    async with pool() as (workers, _):
        scenes = await workers.run("gateway_codecs.video.scenes", Scenes, Payload.of(clip()), 0, **asked)
        gif = Payload.of(animated("GIF", [0, 1, 2]))
        frames = await workers.run("gateway_codecs.animation.scenes", Frames, gif, 0, **asked)
    assert len(scenes.stills) == len(frames.frames) == 2
    assert scenes.other_seconds and frames.other_numbers
