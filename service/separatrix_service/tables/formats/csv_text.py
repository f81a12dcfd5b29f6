"""A text file as chunks of UTF-8 that each end with a complete row."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from separatrix_service.tables.reading import Partition
from separatrix_service.tables.source import Format, Source
from separatrix_service.tables.table import Integers, check_inflated, check_shape

MIB = 2**20
LONGEST_ROW = 64 * MIB


@dataclass(frozen=True, slots=True)
class Chunk:
    """The bytes from `start` to `stop` of `data`, which is often a whole body: never copied."""

    data: bytes
    start: int
    stop: int

    @property
    def view(self) -> memoryview:
        return memoryview(self.data)[self.start : self.stop]

    def count(self, byte: bytes) -> int:
        if self.data.find(byte, self.start, self.stop) < 0:
            return 0
        codes = np.frombuffer(self.view, np.uint8)  # Several times quicker than `bytes.count`.
        pieces = (codes[at : at + MIB // 4] for at in range(0, len(codes), MIB // 4))
        return sum(int(np.count_nonzero(piece == byte[0])) for piece in pieces)

    def line_ends(self) -> int:
        feeds, returns = self.count(b"\n"), self.count(b"\r")
        if feeds == returns or not feeds or not returns:
            return feeds or returns
        return feeds + returns - self.data.count(b"\r\n", self.start, self.stop)

    def filled_lines(self) -> Integers:
        """Which of the lines that end in a line feed, and the rest, hold more than their end."""
        feeds = np.flatnonzero(np.frombuffer(self.view, np.uint8) == ord("\n"))
        return np.flatnonzero(np.diff(feeds, prepend=-1, append=len(self.view)) > 2)

    def open_quote(self, delimiter: str) -> int | None:
        """Where a quoted cell starts that the chunk does not close."""
        if self.count(b'"') % 2 == 0:
            return None
        # A quote inside a cell, as in 5'10", opens nothing.
        inside = rb"(?<=[^\r\n" + re.escape(delimiter.encode()) + rb'])"'
        closed = re.compile(rb'(?:[^"]++|' + inside + rb'|"(?:[^"]++|"")*+")*+')
        end = self.start + (found.end() if (found := closed.match(self.view)) else 0)
        return end if end < self.stop else None


def blocks(partition: Partition, size: int | None) -> Generator[tuple[bytes, int]]:
    """UTF-8 in blocks of about `size`, or in as few as can be; each with the file's position."""
    source, encoding, left = partition.source, partition.encoding, partition.size
    zipped = source.format is Format.CSV_GZIP
    decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
    with source.open() as file:
        file.seek(partition.span.start if partition.span else 0)
        stream = gzip.GzipFile(fileobj=file) if zipped else file
        inflated = 0
        try:
            while block := stream.read(size or 8 * MIB if zipped else min(size or left, left)):
                if zipped:
                    check_inflated(inflated := inflated + len(block), partition.limits)
                else:
                    left -= len(block)
                yield decoder.decode(block).encode() if decoder else block, file.tell()
            if decoder:
                yield decoder.decode(b"", final=True).encode(), file.tell()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise source.unreadable("gzip", error) from None
        except UnicodeError:
            raise source.wrong_encoding(encoding) from None


def refuse_bomb(partition: Partition) -> None:
    """Measure gzip that inflates suspiciously well, before any of it is kept."""
    inflated, cells, limits = 0, 0, partition.limits
    for block, position in blocks(partition, 8 * MIB):
        if inflated + len(block) < 20 * position:
            return
        if not inflated:
            check_inflated(_declared_size(partition.source), limits)
        inflated += len(block)
        chunk = Chunk(block, 0, len(block))
        cells += max(map(chunk.count, (b",", b";", b"\t"))) + chunk.count(b"\n")
        check_shape(cells, 1, limits)


def _declared_size(source: Source) -> int:
    with source.open() as file:
        file.seek(-4, io.SEEK_END)
        declared = int.from_bytes(file.read(), "little")
    return declared if declared <= 1032 * source.size else 0  # More is beyond deflate.


def chunks(
    source: Source, pieces: Iterator[tuple[bytes, int]], skip: int, delimiter: str, whole: bool
) -> Iterator[tuple[Chunk, int, bool]]:
    """Regroup blocks, less the first `skip` bytes; each with its position and if it is last."""
    if whole:
        every = list(pieces)
        pieces = iter([(b"".join(block for block, _ in every), source.size)])
        del every
    held, position = next(pieces, (b"", 0))
    for block, reached in pieces:
        end = len(held)
        while (cut := _last_line_end(held, skip, end)) > skip:
            if (opened := Chunk(held, skip, cut).open_quote(delimiter)) is None:
                yield Chunk(held, skip, cut), position, False
                held, skip = held[cut:], 0
                break
            end = opened
        if len(held) - skip > LONGEST_ROW:
            raise source.unreadable("CSV", "a row has no end, perhaps for want of a closing quote")
        held, position = held + block, reached
    yield Chunk(held, min(skip, len(held)), len(held)), position, True


def _last_line_end(data: bytes, start: int, end: int) -> int:
    # The very last byte might be the first half of a CRLF.
    return data.rfind(b"\n", start, end) + 1 or data.rfind(b"\r", start, max(end - 1, 0)) + 1
