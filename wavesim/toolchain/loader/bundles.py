"""Clang offload bundles: the code objects of several targets in one file, maybe compressed."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator

from wavesim import limits
from wavesim.errors import CodeObjectError
from wavesim.toolchain.loader.elf import corrupt, cut

MAGIC, COMPRESSED_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"

# By version: [the size of the whole,] the uncompressed size and the start of its MD5 sum.
_COMPRESSED_HEADERS = {1: "<I8s", 2: "<4xI8s", 3: "<8xQ8s"}
_ZLIB, _ZSTD = 0, 1
_PIECE = 1 << 10  # no piece this small inflates to more than 32 MiB
_TRUSTED = 64 << 20  # a stream that claims more is measured before any of it is kept
_NOT_PADDING = re.compile(rb"[^\0]")
_GPU_ENTRY = re.compile(r"-(?:amdgcn|amdgpu[\w.]{0,20})-amd-amdhsa-(?:\w*-)?(gfx.*)")


def is_bundle(data: memoryview) -> bool:
    return bytes(data[: len(MAGIC)]).startswith((MAGIC, COMPRESSED_MAGIC))


def read_bundles(data: memoryview) -> Iterator[tuple[str, memoryview]]:
    """The target and code object of each GPU entry. A HIP program has a bundle a source file."""
    offset, room = 0, limits.FILE_BYTES
    while start := _NOT_PADDING.search(data, offset):
        rest = data[start.start() :]
        if rest[:4] == COMPRESSED_MAGIC:
            bundle, size = _decompress(rest, room)
            room -= len(bundle)
            entries, _ = _entries(bundle)
        else:
            entries, size = _entries(rest)
        offset = start.start() + size
        for name, content in entries:
            if content and (match := _GPU_ENTRY.search(name)):
                yield match[1][:80], content


def _unpack(layout: str, data: memoryview, offset: int) -> tuple[int, ...]:
    return struct.unpack(layout, cut(data, offset, struct.calcsize(layout), "a bundle's header"))


def _entries(data: memoryview) -> tuple[list[tuple[str, memoryview]], int]:
    """The entries of one bundle, and where it ends."""
    if data[: len(MAGIC)] != MAGIC:
        raise corrupt("it has something else where an offload bundle belongs")
    (count,) = _unpack("<Q", data, len(MAGIC))
    if count > limits.BUNDLE_ENTRIES:
        raise CodeObjectError(
            f"the bundle has {count:,} entries, and the limit is {limits.BUNDLE_ENTRIES:,}"
        )
    entries = []
    at = end = len(MAGIC) + 8
    for _ in range(count):
        offset, size, name_size = _unpack("<3Q", data, at)
        name = bytes(cut(data, at + 24, name_size, "a bundle's header")).decode(errors="replace")
        entries.append((name, cut(data, offset, size, f"entry {name[:80]!r}")))
        at += 24 + name_size
        end = max(end, at, offset + size)
    if sum(len(content) for _, content in entries) > end:
        raise corrupt("a bundle's entries overlap")
    return entries, end


def _decompress(data: memoryview, room: int) -> tuple[memoryview, int]:
    """The bundle inside a compressed one, and where the compressed one ends."""
    import hashlib

    version, method = _unpack("<HH", data, 4)
    if version not in _COMPRESSED_HEADERS or method not in (_ZLIB, _ZSTD):
        raise CodeObjectError(
            f"the bundle is compressed in an unknown way (version {version}, method {method})"
        )
    layout = _COMPRESSED_HEADERS[version]
    start = 8 + struct.calcsize(layout)
    size, digest = struct.unpack(layout, cut(data, 8, start - 8, "a bundle's header"))
    if size > room:
        raise CodeObjectError(f"the bundle inflates past the limit of {limits.FILE_BYTES:,} bytes")
    stream, bundle = data[start:], bytearray()
    if size > _TRUSTED:
        _inflate(stream, method, size, lambda piece: None)
    used = _inflate(stream, method, size, bundle.extend)
    if hashlib.md5(bundle, usedforsecurity=False).digest()[:8] != digest:
        raise corrupt("a compressed bundle does not match its checksum")
    return memoryview(bundle), start + used


def _inflate(data: memoryview, method: int, size: int, keep: Callable[[bytes], None]) -> int:
    """Hand over one compressed stream, which must come to `size`. Give the bytes that it took."""
    import zlib

    import zstandard

    stream = zstandard.ZstdDecompressor().decompressobj() if method else zlib.decompressobj()
    left, at = size, 0
    try:
        while not stream.eof and at < len(data) and left >= 0:
            packed = data[at : at + _PIECE]
            keep(piece := stream.decompress(packed))
            left, at = left - len(piece), at + len(packed)
    except (zlib.error, zstandard.ZstdError):
        raise corrupt("a compressed bundle does not decompress") from None
    if left:
        raise corrupt(f"a compressed bundle does not inflate to the {size:,} bytes that it says")
    return at - len(stream.unused_data)
