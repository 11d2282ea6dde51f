"""Reading one box of a plain or compressed array in a file, in little memory."""

import math
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.grid import Box

Span = bytes | bytearray
GZIP_OR_ZLIB = 47  # zlib's code for detecting either header
_READ_BYTES = 1 << 17
_CHUNK_BYTES = 1 << 22
_CHECKPOINTS = 64


@dataclass
class RawVoxels:
    """Where a file stores its voxels.

    Attributes:
        path: the file that holds them.
        dtype: their type, with the file's byte order.
        shape: (blocks, k, j, i, channels). Components are stored as either blocks or channels.
        start: the byte at which the data begin, compressed or not.
        skip: further bytes before the first voxel, counted after decompression.
        compressed: whether they are compressed with gzip or zlib.
    """

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    start: int = 0
    skip: int = 0
    compressed: bool = False
    # Decompressed position, file position and decompressor. Filled by the first read.
    _checkpoints: list[tuple[int, int, Any]] = field(default_factory=list, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_checkpoints": []}  # a decompressor cannot be pickled

    def __getitem__(self, box: Box) -> NDArray[Any]:
        """The box as (k, j, i, components), in native byte order."""
        blocks, slices, rows, columns, channels = self.shape
        sizes = [part.stop - part.start for part in box]
        voxels = np.empty((blocks, *sizes, channels), self.dtype.newbyteorder("="))
        row_bytes = columns * channels * self.dtype.itemsize
        planes = list(np.ndindex(blocks, sizes[0])) if voxels.size else []
        offsets = [
            self.skip + row_bytes * ((block * slices + box[0].start + k) * rows + box[1].start)
            for block, k in planes
        ]
        read = self._compressed_spans if self.compressed else self._plain_spans
        with self.path.open("rb") as file:
            spans = read(file, offsets, sizes[1] * row_bytes)
            # `strict` runs the reader to its end, where it verifies the checksum.
            for plane, span in zip(planes, spans, strict=True):
                stored = np.frombuffer(span, self.dtype).reshape(-1, columns, channels)
                voxels[plane] = stored[:, box[2]]
        return np.moveaxis(voxels, 0, 3).reshape(*sizes, blocks * channels)

    @property
    def _length(self) -> int:
        return self.skip + math.prod(self.shape) * self.dtype.itemsize

    def _cut_short(self) -> InputError:
        return InputError(
            f"{self.path.name} is incomplete. Copy the file again.", ErrorKind.DAMAGED_FILE
        )

    def _plain_spans(self, file: BinaryIO, offsets: Sequence[int], length: int) -> Iterator[Span]:
        if self.start < 0 or file.seek(0, os.SEEK_END) < self.start + self._length:
            raise self._cut_short()
        for offset in offsets:
            file.seek(self.start + offset)
            yield file.read(length)

    def _compressed_spans(
        self, file: BinaryIO, offsets: Sequence[int], length: int
    ) -> Iterator[Span]:
        chunks = self._chunks(file, min(offsets, default=0))
        position, chunk = 0, memoryview(b"")
        for offset in offsets:
            span = bytearray()
            while len(span) < length:
                while (first := offset + len(span) - position) >= len(chunk):
                    position, chunk = next(chunks)
                span += chunk[first : first + length - len(span)]
            yield span
        # Damage anywhere changes what follows it, and shows only in the final checksum.
        if not self._checkpoints:
            for _ in chunks:
                pass

    def _chunks(self, file: BinaryIO, offset: int) -> Iterator[tuple[int, memoryview]]:
        """Decompressed pieces with their positions, from the last checkpoint before `offset`."""
        found = self._checkpoints or [(0, self.start, zlib.decompressobj(GZIP_OR_ZLIB))]
        found = [checkpoint for checkpoint in found if checkpoint[0] <= offset]
        position, file_position, decompressor = found[-1]
        decompressor = decompressor.copy()
        file.seek(file_position)
        while not (decompressor.eof and position >= self._length):
            if decompressor.eof:  # parallel compressors write several streams
                decompressor = zlib.decompressobj(GZIP_OR_ZLIB)
            if position - found[-1][0] > max(self._length / _CHECKPOINTS, _CHUNK_BYTES):
                found.append((position, file.tell(), decompressor.copy()))
            packed = file.read(_READ_BYTES)
            chunk = decompressor.decompress(packed, _CHUNK_BYTES)
            if not packed and not chunk:
                raise self._cut_short()
            file.seek(-len(decompressor.unused_data or decompressor.unconsumed_tail), os.SEEK_CUR)
            yield position, memoryview(chunk)
            position += len(chunk)
        self._checkpoints = found
