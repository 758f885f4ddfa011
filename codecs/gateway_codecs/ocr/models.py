"""PaddleOCR's two networks, as the package rapidocr ships them.

They are run directly. rapidocr's own pipeline shrinks a long screenshot until it cannot be read, pads every
line to the longest of a batch, and drops doubtful lines without a word.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""Rows of blue, green and red."""

LINE_HEIGHT = 48
STEP = 8
"""The pixels of a line that each of the recogniser's guesses stands for."""
_MIN_SPACE_PROBABILITY = 0.3


class Prediction(NamedTuple):
    """For each step along a line: the likeliest character or "" for none, and how likely it is."""

    characters: list[str]
    probabilities: NDArray[np.float32]


def detect(pixels: Pixels) -> NDArray[np.float32]:
    """For each pixel, the chance that it lies in the core of a line. Both sides are multiples of 32."""
    probabilities: NDArray[np.float32] = _run("det", pixels)[0]
    return probabilities


def recognise(line: Pixels) -> Prediction:
    """Read one line, which must be upright and `LINE_HEIGHT` high."""
    probabilities, alphabet = _run("rec", line), _alphabet()
    likeliest = probabilities.argmax(1)
    # It runs words together more often than it splits one, so a fair chance of a space is enough.
    likeliest[(likeliest == 0) & (probabilities[:, -1] > _MIN_SPACE_PROBABILITY)] = len(alphabet) - 1
    return Prediction([alphabet[index] for index in likeliest], probabilities.max(1))


def _run(network: str, pixels: Pixels) -> NDArray[np.float32]:
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32) / np.float32(127.5) - 1
    result: NDArray[np.float32] = _session(network).run(None, {"x": planes[None]})[0][0]
    return result


@cache
def _alphabet() -> list[str]:
    return ["", *_session("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


@cache
def _session(network: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Pages are read side by side in several workers, and an arena would keep the largest page's memory.
    options.intra_op_num_threads, options.enable_cpu_mem_arena, options.enable_mem_pattern = 1, False, False
    options.log_severity_level = 4
    model = files("rapidocr") / "models" / f"PP-OCRv6_{network}_small.onnx"
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
