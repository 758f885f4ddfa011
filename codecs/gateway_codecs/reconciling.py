"""Which label some bytes should carry. The bytes decide, but a label is replaced only on evidence."""

import re
import zlib

from . import markup
from .headers import image_header
from .labels import (
    DOCX,
    ENCRYPTED_OFFICE,
    KNOWN_TYPES,
    PPTX,
    SVG,
    TYPES_WITH_SIGNATURE,
    XLSX,
    essence,
    is_text,
)
from .sniffing import Evidence, Finding, examine, guess
from .types import Sliceable

_WELL_FORMED = r"(?:application|audio|chemical|font|image|message|model|text|video)/[\w.+-]+"
_GENERIC = r"\w+/(?:x-)?(?:octet-?stream|binary|unknown|(?:force-)?download|data|file|blob)"
_RAW_SAMPLES = r"audio/(?:x-)?(?:l\d+|l?pcm.*|raw|basic|(?:a|u|mu)-?law|g7\d\d.*|[suf]\d+(?:le|be)?|linear16)"

_OFFICE_OPEN_XML = r"application/vnd\.openxmlformats-officedocument\."
_ANY_OFFICE = rf"application/(?:msword|vnd\.ms-.+)|{_OFFICE_OPEN_XML}.+"
_ZIP_BASED = (
    rf".+\+zip|{_OFFICE_OPEN_XML}.+|application/vnd\.oasis\.opendocument\..+|image/openraster"
    r"|application/java-archive|application/vnd\.android\.package-archive"
)

# For each sniffed type, the more specific labels that its bytes do not contradict.
_REFINEMENTS = {
    "application/zip": _ZIP_BASED,
    "application/java-archive": r".+\+zip|application/vnd\.android\.package-archive",
    "application/epub+zip": r"application/(?:x-ibooks\+zip|vnd\.recordare\.musicxml)",
    DOCX: rf"{_OFFICE_OPEN_XML}wordprocessingml\..+|application/vnd\.ms-word\..+",
    XLSX: rf"{_OFFICE_OPEN_XML}spreadsheetml\..+|application/vnd\.ms-excel\..+",
    PPTX: rf"{_OFFICE_OPEN_XML}presentationml\..+|application/vnd\.ms-powerpoint\..+",
    "application/x-ole-storage": _ANY_OFFICE,
    ENCRYPTED_OFFICE: _ANY_OFFICE,
    "application/gzip": r".+(?:\+gzip|-compressed-tar|\+xml-compressed)",
    "application/pdf": r"application/(?:vnd\.adobe\.)?illustrator",
    "image/tiff": r"image/x-(?:adobe-dng|nikon-nef|sony-arw|canon-cr2)|application/(?:x-)?geotiff",
    "image/jpeg": r"image/(?:x-)?(?:mpo|jps|jls)",
    "image/jp2": r"image/jp[hx]",
    "image/vnd.microsoft.icon": r"image/x-win-bitmap",
    "audio/midi": r"audio/sp-midi",
    "audio/mp4": r"audio/(?:x-m4[pr]|vnd\.audible\.aax)",
    "video/mpeg": r"video/mp[12][ps]",
    "font/ttf": r"font/(?:otf|sfnt)|application/font-sfnt",
    "font/otf": r"font/sfnt|application/font-sfnt",
}

# Formats that vendors build their own on, and how the names of those start. Nobody can list them all,
# so here a label that is new to us has the benefit of the doubt.
_APPLICATION = ("application/", "model/")
_BASE_FORMATS: dict[str, tuple[str, ...]] = {
    "application/zip": (*_APPLICATION, "image/vnd."),
    "application/gzip": _APPLICATION,
    "application/java-archive": _APPLICATION,
    "application/x-ole-storage": (*_APPLICATION, "image/vnd."),
    "application/x-tar": _APPLICATION,
    "application/x-bzip2": _APPLICATION,
    "application/x-xz": _APPLICATION,
    "application/zstd": _APPLICATION,
    "application/vnd.rar": _APPLICATION,
    "application/x-7z-compressed": _APPLICATION,
    "application/vnd.sqlite3": _APPLICATION,
    "application/ogg": ("audio/", "video/"),
    "model/gltf-binary": ("model/",),
    "image/tiff": ("image/",),
    "image/heif": ("image/",),
    "audio/mp4": ("audio/vnd.",),
    "audio/ogg": ("audio/x-flac+", "audio/x-speex", "audio/speex", "audio/vnd."),
    "video/ogg": ("video/x-theora", "video/x-ogm", "video/vnd."),
    "video/mp4": ("video/vnd.", "video/iso.", "video/x-f4v"),
}


def reconcile(label: str | None, data: Sliceable) -> str | None:
    """The label that the bytes should carry: `label` itself, the same object, if it needs no change."""
    claimed = essence(label or "")
    finding = examine(data)
    if finding is None:
        guessed = guess(data) if _may_be_guessed(claimed) else None
        if guessed is None:
            return label
        finding = Finding((guessed,), Evidence.SIGNATURE)
    if label is None or not (claimed in finding.types or _is_plausible(claimed, finding, data)):
        return finding.types[0]
    return _normalized(label, claimed, finding)


def _is_generic(claimed: str) -> bool:
    return not re.fullmatch(_WELL_FORMED, claimed) or bool(re.fullmatch(_GENERIC, claimed))


def _may_be_guessed(claimed: str) -> bool:
    """Whether a guess may replace the label. Raw samples and unknown formats can look like anything."""
    if re.fullmatch(_RAW_SAMPLES, claimed):
        return False
    return claimed in KNOWN_TYPES or is_text(claimed) or _is_generic(claimed)


def _is_plausible(claimed: str, finding: Finding, data: Sliceable) -> bool:
    """Whether a label that names another type than the one found may yet be true."""
    found = finding.types[0]
    if _is_generic(claimed):
        return False
    if finding.evidence is Evidence.TEXT:
        return _suits_text(claimed)
    if finding.evidence is Evidence.FRAMES:
        return bool(re.fullmatch(_RAW_SAMPLES, claimed))
    if (claimed, found) == ("image/apng", "image/png"):
        header = image_header(data)
        return header is None or header.animated
    if (claimed, found) == (SVG, "application/gzip"):
        return _is_compressed_svg(data)
    if found in _REFINEMENTS and re.fullmatch(_REFINEMENTS[found], claimed):
        return True
    return (
        claimed not in KNOWN_TYPES
        and not is_text(claimed)
        and claimed.startswith(_BASE_FORMATS.get(found, ()))
    )


def _suits_text(claimed: str) -> bool:
    if claimed == "application/json":  # JSON would have been found as such.
        return False
    if is_text(claimed):
        return True
    is_media = claimed.startswith(("image/", "audio/", "video/", "font/"))
    return claimed not in TYPES_WITH_SIGNATURE and not is_media


def _is_compressed_svg(data: Sliceable) -> bool:
    try:
        head = zlib.decompressobj(wbits=31).decompress(data[:16384], 16384)
    except zlib.error:
        return False
    return markup.document_type(head) == SVG


def _normalized(label: str, claimed: str, finding: Finding) -> str:
    """Rewrite a correct label under its usual name, and keep its parameters."""
    name, *parameters = label.split(";")
    valid = [parameter for parameter in parameters if "=" in parameter]
    is_usual = name.rstrip() == claimed and valid == parameters
    # Such names have capitals of their own: audio/L16, application/vnd.ms-excel.sheet.macroEnabled.12.
    is_more_precise = name.rstrip().lower() == claimed and claimed not in finding.types
    is_text_on_text = (
        "/" in name and finding.evidence is Evidence.TEXT and (is_text(name) or name.startswith("text/"))
    )
    return label if is_usual or is_more_precise or is_text_on_text else ";".join([claimed, *valid])
