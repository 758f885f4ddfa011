"""Archives and mail. An attachment whose name ends in .eml is attached as a message."""

import io
import mimetypes
import re
import tarfile
from email import message_from_bytes, policy
from email.message import EmailMessage
from struct import pack

from tests.documents import zipped

__all__ = ["compound", "eml", "mbox", "msg", "msg_tree", "tarred", "zipped"]

SENDER, RECIPIENT, DATE = "Shop <shop@example.com>", "you@example.com", "Mon, 04 Jan 2027 09:30:00 +0000"
_TICKS = (1_799_055_000 + 11_644_473_600) * 10**7
_END, _FREE, _TABLE = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD


def tarred(members, compression=""):
    """`compression` is gz, bz2 or xz. A name that ends in a slash is a folder."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type = len(content), tarfile.DIRTYPE if name[-1] == "/" else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def eml(subject, body, attachments=None, html=None):
    """With `body=None`, the mail has only its HTML part."""
    message = EmailMessage()
    message["From"], message["To"], message["Date"], message["Subject"] = SENDER, RECIPIENT, DATE, subject
    if body is None:
        message.set_content(html, "html")
    else:
        message.set_content(body)
        if html:
            message.add_alternative(html, "html")
    for name, content in (attachments or {}).items():
        if name.endswith(".eml"):
            message.add_attachment(message_from_bytes(content, policy=policy.default), filename=name)
        else:
            mime = mimetypes.types_map.get("." + name.rpartition(".")[2], "application/octet-stream")
            message.add_attachment(content, *mime.split("/"), filename=name)
    for number, part in enumerate(message.walk()):
        if part.get_content_maintype() == "multipart" and not part.get_boundary():
            part.set_boundary(f"part-{number}-of-{len(list(message.walk()))}-parts")
    return message.as_bytes()


def mbox(*messages):
    """Of what `eml` gives."""
    escaped = (re.sub(rb"(?m)^(>*From )", rb">\1", message) for message in messages)
    return b"".join(b"From shop@example.com Mon Jan  4 09:30:00 2027\n%s\n" % each for each in escaped)


def msg(subject, body, attachments=None, html=None):
    """An attachment that is a `msg_tree` is attached as a message."""
    return compound(msg_tree(subject, body, attachments, html, header=32))


def msg_tree(subject, body, attachments=None, html=None, header=24):
    def texts(values):
        return {f"__substg1.0_{id:04X}001F": text.encode("utf-16-le") for id, text in values.items() if text}

    def table(header, *rows):
        return {"__properties_version1.0": bytes(header) + b"".join(pack("<I4xQ", *row) for row in rows)}

    tree = texts({0x37: subject, 0x1000: body, 0xC1A: "Shop", 0xC1F: "shop@example.com"})
    tree |= table(header, (0x00390040, _TICKS))
    tree["__recip_version1.0_#00000000"] = texts({0x3003: RECIPIENT}) | table(8, (0x0C150003, 1))
    if html:
        tree["__substg1.0_10130102"] = html.encode()
    for number, (name, content) in enumerate((attachments or {}).items()):
        stream = "__substg1.0_3701000D" if isinstance(content, dict) else "__substg1.0_37010102"
        tree[f"__attach_version1.0_#{number:08X}"] = texts({0x3707: name}) | table(8) | {stream: content}
    return tree


def compound(tree):
    """A compound file of up to 7 MB ([MS-CFB]). A dict is a storage, and bytes are a stream."""
    sectors, table, small_sectors, small_table, entries = bytearray(), [], bytearray(), [], []

    def store(content, size=512):
        space, chain = (sectors, table) if size == 512 else (small_sectors, small_table)
        start, count = len(chain), -(-len(content) // size)
        space += content.ljust(count * size, b"\0")
        chain += [*range(start + 1, start + count), _END][:count]
        return start if count else _END

    def entry(name, kind, sibling, child, start, size):
        named = name.encode("utf-16-le").ljust(64, b"\0") + pack("<H", 2 * len(name) + 2)
        return named + pack("<BBIII36xIQ", kind, 1, _FREE, sibling, child, start, size)

    def add(storage):
        last = _FREE
        for name, content in storage.items():
            if isinstance(content, dict):
                entries.append(entry(name, 1, last, add(content), 0, 0))
            else:
                start = store(content, 64 if len(content) < 4096 else 512)
                entries.append(entry(name, 2, last, _FREE, start, len(content)))
            last = len(entries)
        return last

    def packed(numbers):
        return pack(f"<{len(numbers)}I", *numbers) + b"\xff" * (-4 * len(numbers) % 512)

    child = add(tree)
    root = entry("Root Entry", 5, _FREE, child, store(small_sectors), len(small_sectors))
    directory, small_start = store(root + b"".join(entries)), store(packed(small_table))
    own = range(len(table), len(table) + -(-len(table) // 127))
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + pack("<16x5H10x", 0x3E, 3, 0xFFFE, 9, 6)
    header += pack("<8I", len(own), directory, 0, 4096, small_start, -(-len(small_table) // 128), _END, 0)
    header += pack(f"<{len(own)}I", *own)
    return header.ljust(512, b"\xff") + bytes(sectors) + packed(table + [_TABLE] * len(own))
