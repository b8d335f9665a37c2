"""Drop a JPEG's metadata without decoding it."""

import re

# Inside compressed data FF is followed by 00 or a restart marker; anything else starts a segment.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_START_OF_SCAN, _END = 0xDA, 0xD9
_PICTURE = {*range(0xC0, 0xD0), 0xDB, 0xDC, 0xDD}  # frame headers and coding tables
_METADATA = {*range(0xE0, 0xF0), 0xFE}  # APP0 to APP15, and comments


def without_metadata(jpeg: bytes) -> bytes:
    """The same pixels with no EXIF, XMP, profile, comment, preview or trailing data.

    Raises ValueError where the file's structure shows it to be cut short or damaged.
    """
    kept = [jpeg[:2]]
    position = 2
    in_scan = False
    while found := _MARKER.search(jpeg, position):
        start = found.start()
        if in_scan:
            kept.append(jpeg[position:start])
        marker = jpeg[start + 1]
        if marker == _END:
            return b"".join([*kept, found.group()])
        position = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        in_scan = marker == _START_OF_SCAN
        if in_scan or marker in _PICTURE:
            kept.append(jpeg[start:position])
        elif marker in _METADATA:
            kept.append(_colour_header(jpeg[start:position]))
        else:
            raise ValueError("its compressed data is damaged")
    raise ValueError("the file is cut short")


def _colour_header(segment: bytes) -> bytes:
    """The fixed part of a JFIF or Adobe segment, from which decoders learn the colour space."""
    if segment[1] == 0xE0 and segment[4:9] == b"JFIF\0" and len(segment) >= 18:
        return b"\xff\xe0\x00\x10" + segment[4:16] + b"\0\0"  # with a preview of 0 x 0 pixels
    if segment[1] == 0xEE and segment[4:9] == b"Adobe" and len(segment) >= 16:
        return b"\xff\xee\x00\x0e" + segment[4:16]
    return b""
