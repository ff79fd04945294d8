"""Character cards in each of their containers."""

import base64
import io
import json
import zipfile

import png

VEX = {
    "name": "Captain Vex",
    "description": "{{char}} flies the airship Heron.",
    "personality": "dry",
    "scenario": "<USER> has stowed away.",
    "first_mes": "Out of that barrel, {{user}}.",
    "mes_example": "<START>\n{{user}}: Where to?\n{{char}}: North.\n<start>\n{{user}}: Why?\n<BOT>: Wind.",
}


def v2(**fields):
    return {"spec": "chara_card_v2", "spec_version": "2.0", "data": VEX | fields}


def with_lore(*entries, **book):
    return v2(character_book={"entries": list(entries), **book})


def text_chunk(keyword, card):
    return b"tEXt", keyword + b"\0" + base64.b64encode(json.dumps(card).encode())


def png_file(*chunks):
    """The chunks follow the image data, which no decoder could read."""
    file = io.BytesIO()
    png.write_chunks(file, [(b"IHDR", b"\x7f" * 13), (b"IDAT", b"not pixels"), *chunks, (b"IEND", b"")])
    return file.getvalue()


def zip_file(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def write(path, content):
    """Bytes and text go in as they are, and anything else as JSON."""
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
