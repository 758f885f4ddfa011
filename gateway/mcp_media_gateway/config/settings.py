"""Every setting, with its type, default and meaning. In each limit, 0 means none."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from gateway_codecs import essence

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0)]
Port = Annotated[int, Meta(ge=0, le=65535)]

# A form names the function in string_kinds.py that checks and normalises such a string.
ImageType = Annotated[str, Meta(extra={"form": "image_type"})]
AudioType = Annotated[str, Meta(extra={"form": "audio_type"})]
TypePattern = Annotated[str, Meta(extra={"form": "type_pattern"})]
Url = Annotated[str, Meta(extra={"form": "url"})]
Host = Annotated[str, Meta(extra={"form": "host"})]
Token = Annotated[str, Meta(extra={"form": "token"})]
Scope = Annotated[str, Meta(extra={"form": "scope"})]
CallerName = Annotated[str, Meta(extra={"form": "caller_name"})]
HeaderName = Annotated[str, Meta(extra={"form": "header_name"})]
HeaderValue = Annotated[str, Meta(extra={"form": "header_value"})]
VariableName = Annotated[str, Meta(extra={"form": "variable_name"})]
ServerName = Annotated[str, Meta(extra={"form": "server_name"})]
ProfileName = Annotated[str, Meta(extra={"form": "profile_name"})]
Program = Annotated[str, Meta(extra={"form": "program"})]
Folder = Annotated[str, Meta(extra={"form": "folder"})]
SpeechModel = Annotated[str, Meta(extra={"form": "speech_model"})]
StoreUrl = Annotated[str, Meta(extra={"form": "store_url"})]

WRITABLE_IMAGES = ("image/png", "image/jpeg", "image/webp", "image/gif")


def doc(description: str) -> Meta:
    return Meta(description=description)


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Images(Section, frozen=True):
    transcode: Annotated[
        bool,
        doc("Convert and shrink images. If false, one over a size limit is linked and any other passes."),
    ] = True
    formats: Annotated[
        tuple[ImageType, ...], doc("Image types that the client takes. Must include PNG, JPEG, WebP or GIF.")
    ] = WRITABLE_IMAGES
    animated: Annotated[bool, doc("Whether the client takes animations. If false, it gets a still.")] = True
    max_edge: Annotated[Count, doc("Longest side of an image, in pixels.")] = 8000
    min_edge: Annotated[Count, doc("Shortest side of an image. A smaller one is enlarged or padded.")] = 0
    max_pixels: Annotated[Count, doc("Width times height of an image.")] = 0
    max_bytes: Annotated[Count, doc("Size of one image as base64, which is how model APIs count.")] = (
        5_000_000
    )
    keep_geometry: Annotated[
        bool | Literal["auto"],
        doc('Recompress rather than scale, so that clicks by coordinates land. "auto" judges by the tools.'),
    ] = "auto"
    max_tiles: Annotated[
        Count, doc("Tiles sent for one very long image, such as a full-page screenshot.")
    ] = 8
    tiles_bytes: Annotated[Count, doc("Size of all the tiles of one image together, as base64.")] = 0
    verify: Annotated[bool, doc("Decode every image, not only one whose header or end looks wrong.")] = False
    in_errors: Annotated[
        bool, doc("Whether the client takes an image in an isError result. If false, it gets a link.")
    ] = True


class Audio(Section, frozen=True):
    transcode: Annotated[bool, doc("Convert audio that is of another type or too large.")] = False
    formats: Annotated[
        tuple[AudioType, ...], doc("Audio types that the client takes, best first. Empty takes all.")
    ] = ()
    sample_rate: Annotated[Positive | None, doc("Hertz of converted audio. Unset follows the source.")] = None
    channels: Annotated[Positive | None, doc("Channels of converted audio. Unset follows the source.")] = None
    bitrate: Annotated[Positive | None, doc("Bits a second of converted audio, for lossy codecs.")] = None


class Speech(Section, frozen=True):
    transcribe: Annotated[
        bool, doc("Add a timed transcript to audio and video. Without the speech extra, only the duration.")
    ] = False
    model: Annotated[
        SpeechModel, doc("A faster-whisper model: its name on the Hugging Face hub, or a folder.")
    ] = "Systran/faster-whisper-base"


class Content(Section, frozen=True):
    lift: Annotated[
        bool, doc("Make image or text blocks of embedded blobs, and blocks of base64 files inside text.")
    ] = False
    captions: Annotated[bool, doc("Name the URI of each lifted blob and inlined link in a line of text.")] = (
        False
    )
    plain_text: Annotated[bool, doc("Send an embedded text as a text block that names its URI.")] = False
    documents: Annotated[
        bool, doc("Give the text of a document, a mail or a long web page, and open archives.")
    ] = False
    ocr: Annotated[
        bool, doc("Read the words in pictures and scans, for find and for a client that takes no pictures.")
    ] = False
    blobs: Annotated[
        Literal["pass", "keep", "link"],
        doc(
            'An embedded file that the model cannot read: "pass" links it only if it is converted, '
            '"keep" leaves it beside its conversion, and "link" always links it.'
        ),
    ] = "pass"
    whole_types: Annotated[
        tuple[TypePattern, ...],
        doc("Types of embedded file that stay, because the client gives them to its model."),
    ] = ()
    whole_bytes: Annotated[Count, doc("The largest such file, before base64.")] = 0
    structured: Annotated[
        Literal["hides_nothing", "hides_text", "hides_content"],
        doc(
            'What the client withholds from its model when a result has structuredContent: "hides_nothing", '
            '"hides_text" (the text blocks) or "hides_content" (every block).'
        ),
    ] = "hides_nothing"
    words_beside_data: Annotated[
        bool, doc("Get words that structuredContent does not hold past a client that would hide them.")
    ] = False
    bare_json: Annotated[
        Literal["pass", "shield"],
        doc('"shield" adds empty structuredContent where the first text is JSON but no object.'),
    ] = "pass"
    empty: Annotated[
        Literal["pass", "fill"],
        doc('"fill" drops empty text blocks and fills an empty result. Model APIs refuse both.'),
    ] = "pass"
    link_types: Annotated[
        tuple[TypePattern, ...],
        doc(
            "Types always sent as links. A wildcard such as */* or application/* matches only base64 "
            "content; text is linked only by text/* or its exact type."
        ),
    ] = ()
    video_frames: Annotated[Count, doc("Stills shown for a video. 0 shows none.")] = 0
    icons: Annotated[
        Literal["pass", "strip"],
        doc('"strip" removes icons, for the few clients that cannot connect with them.'),
    ] = "pass"
    broken: Annotated[
        Literal["note", "pass"],
        doc('Media that is beyond repair: "note" replaces it by a note, and "pass" only logs it.'),
    ] = "note"

    def links_type(self, mime: str, *, as_text: bool = False) -> bool:
        """A wildcard such as `application/*` means binary content; text has to be asked for by name."""
        return any(
            fnmatchcase(essence(mime), each)
            for each in self.link_types
            if not as_text or "*" not in each or each.startswith("text/")
        )


class Limits(Section, frozen=True):
    result_bytes: Annotated[Count, doc("Size of a whole serialised tool result or prompt.")] = 10_000_000
    text_bytes: Annotated[
        Count, doc("The text of one result that the model gets at once. A longer one loses its middle.")
    ] = 0
    mixed_text_bytes: Annotated[Count, doc("The same, for a result that also holds an image.")] = 0
    error_text_bytes: Annotated[Count, doc("The same, for an isError result.")] = 0
    whole_text_bytes: Annotated[
        Count,
        doc("For a client that saves longer text to a file: the size up to which the gateway may add text."),
    ] = 0
    line_bytes: Annotated[
        Count, doc("The longest line that such a client's reader can page. Text in longer lines is cut.")
    ] = 0
    data_bytes: Annotated[
        Count, doc("For a client that shows structuredContent: the size past which that leaves as text.")
    ] = 0
    added_bytes: Annotated[
        Count, doc("Text that the gateway adds to one result. A file with more gets an overview.")
    ] = 0
    read_bytes: Annotated[Count, doc("Size of a whole resources/read reply.")] = 10_000_000
    incoming_bytes: Annotated[Count, doc("Size of one message from either side.")] = 268_435_456
    pixels: Annotated[Count, doc("Pixels in the largest image that a decoder may open.")] = 200_000_000
    transcode_seconds: Annotated[
        Seconds, doc("How long a result waits for its conversions, and the processor time for each.")
    ] = 30


class Links(Section, frozen=True):
    style: Annotated[
        Literal["resource_link", "note", "text"],
        doc(
            'How links leave. "note" sends the gateway\'s own as a note without a link block. '
            '"text" also makes text of the server\'s.'
        ),
    ] = "resource_link"
    inline_bytes: Annotated[
        Count, doc("Replace a server's link by its content up to this size. 0 replaces none.")
    ] = 0
    fetch_hosts: Annotated[
        tuple[Host, ...],
        doc("The only hosts whose http(s) links may be fetched: host, host:port or *.domain."),
    ] = ()
    tool: Annotated[
        bool | Literal["unique"],
        doc('Add the read_stored tool. "unique" gives its name a prefix that differs between servers.'),
    ] = False


class Files(Section, frozen=True):
    references: Annotated[
        bool, doc("Replace a stored URI in a tool's arguments by its content, where base64 is asked for.")
    ] = False
    folders: Annotated[
        tuple[Folder, ...], doc("For one server, the only folders whose files the gateway may open.")
    ] = ()
    max_bytes: Annotated[
        Count, doc("Size of all the files put into one call, taken into one result or unpacked for one.")
    ] = 100_000_000


class Policy(Section, frozen=True):
    """What may be done to the messages of one server, or of one of its tools."""

    profile: Annotated[ProfileName, doc("The profile that the other settings start from.")] = "default"
    mode: Annotated[
        Literal["enforce", "observe"],
        doc('"observe" logs and counts what would change, and changes nothing.'),
    ] = "enforce"
    hidden: Annotated[bool, doc("Neither list the tool nor let it be called, in either mode.")] = False
    images: Images = Images()
    audio: Audio = Audio()
    speech: Speech = Speech()
    content: Content = Content()
    limits: Limits = Limits()
    links: Links = Links()
    files: Files = Files()

    @property
    def takes_pictures(self) -> bool:
        return {"*/*", "image/*"}.isdisjoint(self.content.link_types)

    @property
    def may_store(self) -> bool:
        """Whether any setting can lead to a stored original or a link to one."""
        return bool(
            self.content.broken == "note"
            or self.content.lift
            or self.content.link_types
            or self.content.video_frames
            or self.content.documents
            or self.content.ocr
            or self.content.blobs == "link"
            or self.speech.transcribe
            or self.limits.text_bytes
            or self.limits.mixed_text_bytes
            or self.limits.error_text_bytes
            or self.limits.added_bytes
            or self.limits.line_bytes
            or not self.images.in_errors
            or self.images.transcode
            or self.images.max_bytes
            or self.images.max_edge
            or self.images.max_pixels
            or self.audio.transcode
            or self.limits.result_bytes
            or self.limits.read_bytes
        )


class Store(Section, frozen=True):
    url: Annotated[StoreUrl | None, doc("A folder or s3://bucket/prefix. Unset is your cache folder.")] = None
    ttl_seconds: Annotated[Seconds, doc("How long stored content is kept.")] = 86_400
    max_bytes: Annotated[
        Count, doc("Size of the store. A full one evicts the oldest objects of whoever holds most.")
    ] = 2_000_000_000


class Capacity(Section, frozen=True):
    inflight_bytes: Annotated[
        Count, doc("Large messages held at once. Over it, readers wait and HTTP requests get a 503.")
    ] = 536_870_912
    workers: Annotated[
        Positive | None,
        doc(
            "Processes that convert media, plus a spare one while long jobs hold them all. "
            "Unset is the number of usable CPUs, at most 4."
        ),
    ] = None
    worker_bytes: Annotated[Count, doc("Memory of one worker. Enforced on Linux.")] = 2_147_483_648
    confine_workers: Annotated[
        bool,
        doc("On Linux, a worker reads only code, fonts and models, and cannot write, connect or signal."),
    ] = True
    queue: Annotated[
        Count,
        doc("Conversions of one caller that may wait for a worker. 0 lets each wait until its deadline."),
    ] = 0
    cache_bytes: Annotated[Count, doc("Memory for finished conversions. 0 keeps none.")] = 33_554_432


class Http(Section, frozen=True):
    host: Annotated[Host, doc("The address to listen on. Any but loopback needs [auth].")] = "127.0.0.1"
    port: Annotated[Port, doc("The port to listen on. 0 takes a free one.")] = 8080
    admin_port: Annotated[
        Port | None, doc("Serve /metrics and /readyz on this port, and not on the one that clients use.")
    ] = None
    public_url: Annotated[Url | None, doc("The URL at which clients reach the gateway.")] = None
    allowed_origins: Annotated[tuple[str, ...], doc("Further Origin headers to accept, for browsers.")] = ()
    allowed_hosts: Annotated[tuple[Host, ...], doc("Further Host headers to accept.")] = ()
    max_sessions: Annotated[Count, doc("Child processes or SSE connections for each server.")] = 100
    idle_seconds: Annotated[Seconds, doc("How long an unused child process or SSE connection lives.")] = 600
    drain_seconds: Annotated[Seconds, doc("How long requests in flight get after SIGTERM.")] = 25


class Auth(Section, frozen=True):
    tokens: Annotated[tuple[Token, ...], doc("Static bearer tokens. Each is one caller.")] = ()
    callers: Annotated[
        dict[CallerName, tuple[Token, ...]],
        doc("Static bearer tokens by caller, who keeps its sessions and links when they change."),
    ] = field(default_factory=dict)
    issuer: Annotated[str | None, doc("Accept JWTs with this iss. Needs audience and jwks_url.")] = None
    audience: Annotated[str | None, doc("The aud that a JWT must have.")] = None
    jwks_url: Annotated[Url | None, doc("Where the issuer publishes its keys.")] = None
    scopes: Annotated[
        tuple[Scope, ...], doc("Scopes that are advertised, and that a JWT must all have.")
    ] = ()
    none: Annotated[bool, doc("Let anyone in, even on a public address.")] = False

    @property
    def is_on(self) -> bool:
        return bool(self.tokens or self.callers or self.issuer)

    @property
    def all_tokens(self) -> tuple[str, ...]:
        return (*self.tokens, *(token for tokens in self.callers.values() for token in tokens))


class Log(Section, frozen=True):
    format: Annotated[Literal["text", "json"], doc('The form of each line on stderr: "text" or "json".')] = (
        "text"
    )
    level: Annotated[
        Literal["debug", "info", "warning", "error"],
        doc('The least level logged: "debug", "info", "warning" or "error".'),
    ] = "info"
    traces: Annotated[bool, doc("Export OpenTelemetry spans. Needs the otel extra.")] = False
    history: Annotated[
        bool | None,
        doc("Keep the latest changes for `history`. Unless it is set, run does and serve does not."),
    ] = None


class OAuth(Section, frozen=True):
    grant: Annotated[
        Literal["browser", "client_credentials"],
        doc('How to log in. "client_credentials" needs issuer, client_id and client_secret.'),
    ] = "browser"
    issuer: Annotated[Url | None, doc("The authorization server that the credentials belong to.")] = None
    client_id: Annotated[str | None, doc("The ID of a registered OAuth client.")] = None
    client_secret: Annotated[str | None, doc("That client's secret.")] = None
    scopes: Annotated[tuple[str, ...], doc("Scopes to ask for.")] = ()


class Connection(Section, frozen=True):
    """How to reach one server: a command or a URL."""

    command: Annotated[Program | None, doc("The program of a stdio server.")] = None
    args: Annotated[tuple[str, ...], doc("Its arguments.")] = ()
    env: Annotated[dict[VariableName, str], doc("Variables added to its environment.")] = field(
        default_factory=dict
    )
    cwd: Annotated[Folder | None, doc("Its working folder. Unset is the gateway's.")] = None
    url: Annotated[Url | None, doc("The endpoint of an HTTP server.")] = None
    headers: Annotated[dict[HeaderName, HeaderValue], doc("Headers sent with each request to it.")] = field(
        default_factory=dict
    )
    transport: Annotated[
        Literal["auto", "http", "sse"],
        doc('Streamable HTTP or the older SSE. "auto" tries them in that order.'),
    ] = "auto"
    oauth: OAuth | None = None
    forward_auth: Annotated[
        bool, doc("Relay the client's Authorization to a server that does its own OAuth.")
    ] = False
