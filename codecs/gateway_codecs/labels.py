"""What a MIME label means. The tables are our own because `mimetypes` differs between systems."""

UNKNOWN_TYPE = "application/octet-stream"
SVG = "image/svg+xml"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
DOC, XLS, PPT = "application/msword", "application/vnd.ms-excel", "application/vnd.ms-powerpoint"
ODT, ODS, ODP = (
    f"application/vnd.oasis.opendocument.{kind}" for kind in ("text", "spreadsheet", "presentation")
)
PDF, EPUB, RTF = "application/pdf", "application/epub+zip", "application/rtf"
EML, MBOX, MSG = "message/rfc822", "application/mbox", "application/vnd.ms-outlook"
# A docx, xlsx or pptx with a password, whose bytes no longer say which. The name is libmagic's.
ENCRYPTED_OFFICE = "application/encrypted"

# A row is a type's usual name, then its extensions (the usual one first) and its other names.
# Names built from an extension, such as image/jpg, audio/x-wav or application/png, need no entry.

# Types whose files `signatures` recognises.
_WITH_SIGNATURE = {
    "image/png": "png",
    "image/apng": "apng image/vnd.mozilla.apng",
    "image/jpeg": "jpg jpeg jpe jfif pjpeg",
    "image/gif": "gif",
    "image/webp": "webp",
    "image/bmp": "bmp dib image/x-ms-bmp image/x-windows-bmp",
    "image/tiff": "tiff tif",
    "image/avif": "avif",
    "image/heic": "heic",
    "image/heif": "heif hif",
    "image/heic-sequence": "heics",
    "image/heif-sequence": "heifs",
    "image/jxl": "jxl",
    "image/jp2": "jp2 image/jpeg2000",
    "image/jpx": "jpf jpx",
    "image/jpm": "jpm",
    "image/j2c": "j2c j2k",
    "image/jxr": "jxr image/vnd.ms-photo",
    "image/vnd.microsoft.icon": "ico cur image/x-icon image/icon",
    "image/vnd.adobe.photoshop": "psd psb image/x-photoshop application/x-photoshop",
    "image/vnd.djvu": "djvu",
    "image/vnd.ms-dds": "dds",
    "image/x-icns": "icns",
    "image/x-exr": "exr image/aces",
    "image/x-xcf": "xcf",
    "image/qoi": "qoi",
    "image/emf": "emf application/x-emf application/emf",
    "image/wmf": "wmf application/x-wmf application/wmf application/x-msmetafile",
    "image/x-canon-cr2": "cr2",
    "image/x-canon-cr3": "cr3",
    "image/x-fuji-raf": "raf",
    "image/x-olympus-orf": "orf",
    "image/x-panasonic-rw2": "rw2",
    "audio/mpeg": "mp3 mp2 mpga audio/mpeg3 audio/x-mpeg audio/x-mpeg-3 audio/mpg",
    "audio/wav": "wav wave audio/vnd.wave audio/x-pn-wav",
    "audio/flac": "flac",
    "audio/ogg": "ogg oga opus spx audio/vorbis audio/x-vorbis+ogg audio/x-opus+ogg",
    "audio/mp4": "m4a m4b audio/x-mp4",
    "audio/aac": "aac adts audio/aacp audio/x-hx-aac-adts audio/vnd.dlna.adts",
    "audio/webm": "weba",
    "audio/x-matroska": "mka audio/matroska",
    "audio/aiff": "aiff aif aifc",
    "audio/amr": "amr",
    "audio/amr-wb": "awb",
    "audio/ac3": "ac3 audio/vnd.dolby.dd-raw",
    "audio/eac3": "eac3",
    "audio/midi": "mid midi",
    "audio/3gpp": "3ga",
    "audio/3gpp2": "3g2",
    "audio/x-caf": "caf",
    "audio/x-ms-wma": "wma",
    "audio/x-ape": "ape",
    "audio/x-wavpack": "wv audio/wavpack",
    "audio/x-musepack": "mpc",
    "audio/x-dsf": "dsf",
    "audio/x-tta": "tta",
    "audio/x-voc": "voc",
    "audio/x-w64": "w64",
    "video/mp4": "mp4 m4v",
    "video/quicktime": "mov qt",
    "video/webm": "webm",
    "video/x-matroska": "mkv video/matroska",
    "video/ogg": "ogv",
    "video/x-msvideo": "avi video/msvideo video/vnd.avi",
    "video/x-ms-wmv": "wmv",
    "video/x-flv": "flv",
    "video/mpeg": "mpg mpeg",
    "video/mp2t": "ts m2ts",
    "video/3gpp": "3gp",
    "video/3gpp2": "3g2",
    "video/mj2": "mj2",
    "application/mp4": "mp4s",
    "application/ogg": "ogx",
    "application/vnd.ms-asf": "asf video/x-ms-asf",
    PDF: "pdf application/acrobat",
    DOCX: "docx",
    XLSX: "xlsx",
    PPTX: "pptx",
    DOC: "doc application/vnd.ms-word",
    XLS: "xls application/msexcel",
    PPT: "ppt application/mspowerpoint",
    ENCRYPTED_OFFICE: "cfb",
    MSG: "msg",
    "application/x-ole-storage": "cfb",
    ODT: "odt",
    ODS: "ods",
    ODP: "odp",
    "application/vnd.oasis.opendocument.graphics": "odg",
    EPUB: "epub",
    "application/java-archive": "jar",
    "application/vnd.android.package-archive": "apk",
    "application/zip": "zip application/x-zip-compressed multipart/x-zip",
    "application/gzip": "gz gzip",
    "application/x-tar": "tar",
    "application/x-bzip2": "bz2 bzip2",
    "application/x-xz": "xz",
    "application/zstd": "zst zstd",
    "application/x-lz4": "lz4",
    "application/x-7z-compressed": "7z",
    "application/vnd.rar": "rar application/x-rar-compressed",
    "application/vnd.ms-cab-compressed": "cab",
    "application/vnd.sqlite3": "sqlite sqlite3",
    "application/vnd.apache.parquet": "parquet",
    "application/dicom": "dcm",
    "application/wasm": "wasm",
    "model/gltf-binary": "glb",
    "font/ttf": "ttf application/x-font-ttf application/x-font-truetype",
    "font/otf": "otf application/x-font-otf application/vnd.ms-opentype",
    "font/collection": "ttc",
    "font/woff": "woff application/font-woff application/x-font-woff",
    "font/woff2": "woff2 application/font-woff2",
}

_TEXT = {
    "text/plain": "txt text log",
    "text/html": "html htm",
    "text/css": "css",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "text/markdown": "md markdown",
    "text/calendar": "ics",
    "text/vcard": "vcf",
    "text/vtt": "vtt",
    "text/javascript": "js mjs javascript ecmascript",
    "text/x-python": "py python",
    "application/json": "json text/json",
    "application/x-ndjson": "ndjson jsonl jsonlines",
    "application/xml": "xml text/xml",
    "application/xhtml+xml": "xhtml",
    "application/yaml": "yaml yml text/yaml text/x-yaml",
    "application/toml": "toml text/toml text/x-toml",
    "application/sql": "sql",
    "application/x-sh": "sh application/x-shellscript",
    "application/graphql": "graphql",
    "application/typescript": "ts application/x-typescript",
    "application/x-tex": "tex latex",
    "application/x-subrip": "srt",
}

_OTHER = {
    UNKNOWN_TYPE: "bin",
    SVG: "svg application/svg+xml image/svg-xml",
    "image/x-adobe-dng": "dng",
    "image/x-nikon-nef": "nef",
    "image/x-sony-arw": "arw",
    "image/x-tga": "tga",
    "audio/basic": "au snd",
    "audio/pcm": "pcm",
    "audio/l16": "pcm",
    RTF: "rtf text/rtf",
    "application/postscript": "ps eps image/eps image/x-eps",
    EML: "eml",
    MBOX: "mbox",
}

_NAMES = {mime: names.split() for mime, names in (_WITH_SIGNATURE | _TEXT | _OTHER).items()}
# Where rows share an extension, the later one has it.
_USUAL_NAME = {name: mime for mime, names in _NAMES.items() for name in (mime, *names)}

TYPES_WITH_SIGNATURE = frozenset(_WITH_SIGNATURE)
KNOWN_TYPES = frozenset(_NAMES)

DOCUMENT_TYPES = frozenset(
    {PDF, DOCX, XLSX, PPTX, DOC, XLS, PPT, ODT, ODS, ODP, EPUB, RTF, ENCRYPTED_OFFICE}
    | {f"{mime.rpartition('.')[0]}.template" for mime in (DOCX, XLSX, PPTX)}
    | {f"{PPTX.rpartition('.')[0]}.slideshow"}
    | {f"{mime}-template" for mime in (ODT, ODS, ODP)}
    | {
        f"application/vnd.ms-{program}.{kind}.macroenabled.12"
        for program, kinds in (
            ("word", "document template"),
            ("excel", "sheet template sheet.binary"),
            ("powerpoint", "presentation template slideshow"),
        )
        for kind in kinds.split()
    }
)
"""What `documents.extract` reads."""
TABLE_TYPES = frozenset(
    {"text/csv", "text/tab-separated-values", "application/json", "application/x-ndjson"}
    | {"application/vnd.sqlite3", "application/vnd.apache.parquet"}
    | {mime for mime in DOCUMENT_TYPES if "spreadsheet" in mime or "ms-excel" in mime}
)
"""What `tables` reads."""
ARCHIVE_TYPES = frozenset(
    f"application/{name}"
    for name in (
        *("zip", "java-archive", "vnd.android.package-archive", "x-tar", "x-gtar", "gzip", "x-bzip2", "x-xz"),
        *("x-compressed-tar", "x-bzip-compressed-tar", "x-bzip2-compressed-tar", "x-xz-compressed-tar"),
    )
)
"""What `archives.listing` reads."""
COMPRESSED_TYPES = frozenset({"application/gzip", "application/x-bzip2", "application/x-xz"})
MAIL_TYPES = frozenset({EML, MBOX, MSG, "message/global"})
"""What `mail.read` reads."""
HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
"""What `html.read` reads."""

_SUFFIX_EXTENSIONS = {"json": ".json", "xml": ".xml", "yaml": ".yaml", "zip": ".zip", "gzip": ".gz"}


def essence(label: str) -> str:
    """The usual lower-case `type/subtype` for a label, without its parameters."""
    name = label.partition(";")[0].strip().lower()
    if usual := _USUAL_NAME.get(name.removeprefix(".")):
        return usual
    kind, _, subtype = name.partition("/")
    usual = _USUAL_NAME.get(subtype.removeprefix("x-"))
    return usual if usual and (kind == "application" or usual.startswith(f"{kind}/")) else name


def is_text(label: str) -> bool:
    """Whether the label names something to be read as text. SVG is to be looked at, so it is not."""
    mime = essence(label)
    return mime != SVG and (
        mime.startswith("text/") or mime.endswith(("+json", "+xml", "+yaml", "+toml")) or mime in _TEXT
    )


def extension(label: str | None) -> str:
    """A file extension with its dot. It comes from the tables, never from the label's own characters."""
    mime = essence(label or "")
    if mime in _NAMES:
        return f".{_NAMES[mime][0]}"
    return _SUFFIX_EXTENSIONS.get(mime.partition("+")[2], ".txt" if is_text(mime) else ".bin")
