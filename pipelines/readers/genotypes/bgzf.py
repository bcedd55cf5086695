"""Read a text file in chunks of whole lines, decompressing BGZF on several threads."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

from isal import isal_zlib

from compute.core.protocols import Executor
from pipelines.readers.files import TRUNCATED_MESSAGE, InputFile

CHUNK_BYTES = 1 << 23  # of decompressed text
_HEADER_BYTES = 18
_GZIP_WINDOW_BITS = 31


def iter_line_chunks(file: InputFile, executor: Executor) -> Iterator[bytes]:
    """Yield the decompressed content of a file in chunks that each end with a newline.

    Args:
        file: A plain or compressed file.
        executor: Local threads, which decompress BGZF. Other formats are sequential.

    Raises:
        InterlociError: If the compressed data is damaged.
    """
    with file.open_text() as text, file.path.open("rb") as compressed:
        if _is_block_header(compressed.peek(_HEADER_BYTES)):
            chunks = executor.map(_inflate_blocks, _iter_block_groups(file, compressed))
        else:
            chunks = iter(partial(text.buffer.read, CHUNK_BYTES), b"")
        yield from _align_with_lines(chunks)


def _is_block_header(header: bytes) -> bool:
    return header[:4] == b"\x1f\x8b\x08\x04" and header[10:16] == b"\x06\x00BC\x02\x00"


def _iter_block_groups(file: InputFile, stream: BinaryIO) -> Iterator[list[bytes]]:
    """Yield BGZF blocks, each of which states its size before and after decompression."""
    blocks, text_bytes = [], 0
    while header := stream.read(_HEADER_BYTES):
        remaining_bytes = int.from_bytes(header[16:], "little") + 1 - _HEADER_BYTES
        if not _is_block_header(header) or remaining_bytes < 0:
            raise file.make_error(TRUNCATED_MESSAGE)
        blocks.append(header + stream.read(remaining_bytes))
        text_bytes += int.from_bytes(blocks[-1][-4:], "little")
        if text_bytes >= CHUNK_BYTES:
            yield blocks
            blocks, text_bytes = [], 0
    yield blocks


def _inflate_blocks(blocks: list[bytes]) -> bytes:
    return b"".join([isal_zlib.decompress(block, _GZIP_WINDOW_BITS, 1 << 16) for block in blocks])


def _align_with_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    remainder = b""
    for chunk in chunks:
        stop = chunk.rfind(b"\n") + 1
        if stop:
            yield b"".join([remainder, memoryview(chunk)[:stop]])
            remainder = b""
        remainder += chunk[stop:]
    if remainder:
        yield remainder + b"\n"
