"""Image files: reading them, and telling a damaged one without decoding it."""

import re
from pathlib import Path

import numpy as np

from vehicle.errors import KiangError
from vehicle.images import ImageTooLarge, decode_image

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAX_IMAGE_BYTES = 32 * 2**20
_JPEG_START, _SCAN, _JPEG_END = b"\xff\xd8\xff", b"\xff\xda", b"\xff\xd9"
_HUFFMAN_TABLE = b"\xff\xc4"
_STANDARD_HUFFMAN_TABLE = _HUFFMAN_TABLE + b"\x00\xb5"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_UNWRITTEN_SECTOR = bytes(512)


def file_name(reference: str) -> str:
    """The last part of a path from any system. Recordings get moved, and may name no file outside their folder."""
    return reference.replace("\\", "/").rpartition("/")[2].strip()


def read_image(path: Path) -> np.ndarray:
    """RGB bytes [height, width, 3]."""
    try:
        image = decode_image(path.read_bytes())
    except FileNotFoundError:
        image = None
    if image is None:
        raise KiangError(f"{path} has gone or been damaged since the recording was opened; open it again")
    return image


class ImageChecker:
    """Finds missing, empty, cut-off and undecodable images.

    A camera's JPEGs share one header. Once a decode has proved it, the rest need only an unbroken scan after it.
    """

    def __init__(self) -> None:
        self._proven_header: bytes | None = None
        self.too_large = ""
        """Why the latest image that was past a limit was refused."""

    def is_whole(self, path: str) -> bool:
        try:
            return self._is_whole(path)
        except ImageTooLarge as error:
            self.too_large = f"{file_name(path)} is too large: {error}"
            return False

    def _is_whole(self, path: str) -> bool:
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path for each frame doubles the time
                if file.seek(0, 2) > MAX_IMAGE_BYTES:
                    raise ImageTooLarge(f"the limit is {MAX_IMAGE_BYTES >> 20} MB")
                file.seek(0)
                data = file.readall()
        except (OSError, ValueError):
            return False
        if self._proven_header and data.startswith(self._proven_header):
            return _scan_is_whole(data, self._proven_header)
        header = _jpeg_header(data) if data.startswith(_JPEG_START) else None
        if header is not None and not _scan_is_whole(data, header):
            return False
        if decode_image(data) is None:
            return False
        self._proven_header = header if data.count(_SCAN) == 1 else None
        return True


def _jpeg_header(data: bytes) -> bytes:
    """All segments up to the pixels of the first scan."""
    end, marker = 2, b""
    while marker != _SCAN and end < len(data):
        marker = data[end : end + 2]
        end += 1 if marker == b"\xff\xff" else 2 + int.from_bytes(data[end + 2 : end + 4])
    return data[:end]


def _scan_is_whole(data: bytes, header: bytes) -> bool:
    marker = _MARKER.search(data, len(header))
    if marker is None:
        return False
    if marker[0] in (_SCAN, _HUFFMAN_TABLE):  # progressive: more scans follow
        return _JPEG_END in data[marker.end() :]
    # A power cut leaves sectors of zeros, which no picture coded with the standard tables contains.
    has_hole = data.find(_UNWRITTEN_SECTOR, len(header), marker.start()) >= 0 and _STANDARD_HUFFMAN_TABLE in header
    return marker[0] == _JPEG_END and not has_hole
