"""Optional features: the extras, and those that have no wheels on some platforms."""

from importlib.util import find_spec
from typing import NamedTuple

from mcp_media_gateway import PROGRAM


class Feature(NamedTuple):
    purpose: str
    modules: tuple[str, ...]
    is_extra: bool = False

    @property
    def is_available(self) -> bool:
        try:
            return all(map(find_spec, self.modules))
        except ModuleNotFoundError:  # the parent of a dotted name
            return False


FEATURES = {
    "pdf": Feature("text and pages of PDFs", ("pypdfium2",)),
    "sheets": Feature("spreadsheets", ("python_calamine",)),
    "office": Feature("text documents, slides and e-books", ("anydoc",)),
    "old-office": Feature("the older Office formats", ("office_oxide",)),
    "rare-types": Feature("naming rare types of file", ("pure_magic_rs",)),
    "heic": Feature("HEIC photos", ("pillow_heif",), is_extra=True),
    "speech": Feature("transcripts", ("faster_whisper",), is_extra=True),
    "ocr": Feature("words in scans and pictures", ("rapidocr", "onnxruntime"), is_extra=True),
    "s3": Feature("a store in a bucket", ("obstore",), is_extra=True),
    "otel": Feature("OpenTelemetry traces", ("opentelemetry.sdk",), is_extra=True),
}


def remedy(name: str) -> str:
    if name in ("speech", "ocr"):
        return f"install {PROGRAM}[{name}]; not for Intel Macs, Windows on Arm or Python 3.15"
    return f"install {PROGRAM}[{name}]" if FEATURES[name].is_extra else "no wheel for this platform"
