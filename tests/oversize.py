"""Files that are small on disk, and huge to whoever believes them."""

import struct
import zipfile
import zlib

import cv2
import numpy as np

GIGABYTE = 2**30


def image_that_claims(side, suffix=".jpg"):
    data = bytearray(cv2.imencode(suffix, np.zeros((16, 16, 3), np.uint8))[1])
    if suffix == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    else:
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return bytes(data)


def write_sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def write_expanding_zip(path, member, stated_size):
    """`member` unpacks to a gigabyte, whatever size the zip states for it."""
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    megabyte = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    members = {"manifest.json": '{"format": "kiang-pilot", "version": 1}', member: megabyte * 1024 + packer.flush()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        entry = archive.getinfo(member)
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, stated_size
