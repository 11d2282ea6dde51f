"""The text headers of NRRD and MetaImage: what ITK does not report of them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.formats.raw_voxels import RawVoxels
from xraycad.imaging.grid import mm_per_unit

_LONGEST_LINE = 1 << 20
_METAIMAGE_GEOMETRY = re.compile(
    rb"(?m)^(ElementSpacing|ElementSize|Offset|Position|Origin|TransformMatrix) *=.*"
)
_DATA_FILE_LINES = re.compile(rb"(?is)\n(data ?file: *LIST.*|data ?file:[^\n]*)")


@dataclass(frozen=True)
class TextHeader:
    """A header's fields, by name in lower case without spaces.

    Attributes:
        path: its file.
        content: its bytes, up to where attached voxels begin.
        fields: its fields, without NRRD's custom keys, which ITK reports.
        listed: the data files that follow the word LIST.
    """

    path: Path
    content: bytes
    fields: dict[str, str]
    listed: list[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file up to the end of its header."""
        fields: dict[str, str] = {}
        lines, listed = [], []
        with path.open("rb") as file:
            is_nrrd = file.peek(4).startswith(b"NRRD")
            while (line := file.readline(_LONGEST_LINE)) and b"\0" not in line:
                lines.append(line)
                text = line.decode("utf-8-sig", "surrogateescape").strip()
                if is_nrrd and not text:
                    break
                if fields.get("datafile", "").startswith("LIST"):
                    listed += [text] if text else []
                elif field := re.match(r"([\w ]+):(?!=)(.*)" if is_nrrd else r"(\w+) *=(.*)", text):
                    name = field[1].lower().replace(" ", "").replace("elementdata", "data")
                    fields[name] = field[2].strip()
                    if not is_nrrd and name == "datafile" and not fields[name].startswith("LIST"):
                        break
        return cls(path, b"".join(lines), fields, listed)

    @property
    def is_nrrd(self) -> bool:
        """Whether it is a NRRD header. Otherwise it is a MetaImage header."""
        return self.content.startswith(b"NRRD")

    def standalone(self) -> bytes:
        """The header as ITK can parse it in any folder, with decimal points."""
        if self.is_nrrd:
            content = re.sub(rb"(?im)^(line|byte) ?skip:.*\n", b"", self.content)
            return _DATA_FILE_LINES.sub(b"", content).rstrip() + b"\n\n"
        return _METAIMAGE_GEOMETRY.sub(_with_decimal_points, self.content)

    def data_files(self) -> list[Path]:
        """The other files that hold the voxels; none if they follow the header."""
        name = self.fields.get("datafile", "LOCAL")
        names = [name]
        if name.upper() == "LOCAL":
            names = []
        elif name.startswith("LIST"):
            names = self.listed
        elif pattern := re.fullmatch(r"(.*%\d*d\S*) +(-?\d+) +(-?\d+)(?: +(-?\d+))?.*", name):
            first, last, step = int(pattern[2]), int(pattern[3]), int(pattern[4] or 1)
            numbers = range(first, last + (1 if step > 0 else -1), step)
            names = [pattern[1] % number for number in numbers[:100_000]]
        files = [self.path.parent / name for name in names]
        # MetaImage readers also accept a data file that was compressed afterwards.
        packed = [file.with_name(f"{file.name}.gz") for file in files]
        return [
            gz if gz.exists() and not file.exists() else file
            for file, gz in zip(files, packed, strict=True)
        ]

    def states_voxel_size(self) -> bool:
        """Whether every size is present and is a number. Otherwise ITK reports 1 mm or 0."""
        if self.is_nrrd:
            sizes = self.fields.get("spacedirections") or self.fields.get("spacings", "")
        else:
            sizes = self.fields.get("elementspacing") or self.fields.get("elementsize", "")
        known = re.findall(r"\([^)n]*\)|(?<!\S)-?[\d.,]*[1-9]\S*", sizes)
        return len(known) >= min(3, int(self.fields.get("dimension") or self.fields["ndims"]))

    def mm_per_unit(self) -> list[float]:
        """The length of the file's unit in mm: one factor, or one for each axis."""
        names = ("spaceunits", "units", "distanceunits")
        stated = next((self.fields[name] for name in names if name in self.fields), "")
        units = re.findall(r'"([^"]*)"', stated) or stated.split()
        units = [unit for unit in units if unit not in ("", "?", "???")][:3]
        return [mm_per_unit(unit, self.path.name) for unit in units] or [1.0]

    def rescale(self) -> tuple[float, float]:
        """The slope and intercept of the grey values."""
        slope = self.fields.get("elementtointensityfunctionslope", "1")
        intercept = self.fields.get("elementtointensityfunctionoffset", "0")
        return float(slope.replace(",", ".")) or 1, float(intercept.replace(",", "."))

    def raw_voxels(
        self, dtype: np.dtype[Any], shape_kji: tuple[int, ...], components: int
    ) -> RawVoxels | None:
        """Where the voxels are stored. It is None for text, bzip2 or several data files."""
        fields, files = self.fields, self.data_files()
        path, start = (files[0], 0) if files else (self.path, len(self.content))
        shape = (1, *shape_kji, components)
        if self.is_nrrd:
            encoding, big_endian = fields["encoding"].lower(), fields.get("endian") == "big"
            skip = int(fields.get("byteskip", 0))
            kinds = fields.get("kinds", "").split()
            if components > 1 and kinds[0] in ("domain", "space"):
                shape = (components, *shape_kji, 1)
                if kinds[-1] in ("domain", "space"):
                    return None
        else:
            is_packed = bool(files) and path.suffix == ".gz"
            encoding = "gzip" if is_packed or self._says("compresseddata") else "raw"
            if "binarydata" in fields and not self._says("binarydata"):
                return None
            big_endian = self._says("binarydatabyteordermsb") or self._says("elementbyteordermsb")
            skip = int(fields.get("headersize", 0))
            if skip > 0:
                start, skip = skip, 0
        if len(files) > 1 or encoding not in ("raw", "gzip", "gz"):
            return None
        if int(fields.get("lineskip", 0)) or (skip < 0 and encoding != "raw"):
            return None
        if skip < 0:  # the voxels end the file
            start, skip = path.stat().st_size - math.prod(shape) * dtype.itemsize, 0
        dtype = dtype.newbyteorder(">" if big_endian else "<")
        return RawVoxels(path, dtype, shape, start, skip, compressed=encoding != "raw")

    def check_data_files(self) -> None:
        """Name a missing data file, which ITK would report as a damaged header."""
        for file in self.data_files():
            if not file.exists():
                raise InputError(
                    f"{self.path.name} needs the file {file.name}, which is missing.",
                    ErrorKind.MISSING_FILE,
                )

    def _says(self, name: str) -> bool:
        return self.fields.get(name, "")[:1] in ("T", "t", "1")


def _with_decimal_points(line: re.Match[bytes]) -> bytes:
    """A comma between digits is a decimal comma, unless the line also has points."""
    if b"." in line[0]:
        return line[0].replace(b",", b" ")
    return re.sub(rb"(?<=\d),(?=\d)", b".", line[0]).replace(b",", b" ")
