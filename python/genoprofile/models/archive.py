"""The model file: a zip of one JSON manifest and the Parquet tables that it names."""

import json
import zipfile
from io import BytesIO
from typing import IO, Any

import polars as pl

from genoprofile import _core
from genoprofile.errors import InputError
from genoprofile.models.inflation import unpacked_bytes
from genoprofile.models.migration import from_format_1
from genoprofile.models.scorer import Record, expect

FORMAT = 2
MANIFEST = "manifest.json"
MOST_INFLATION, SPARE_BYTES = 100, 128 << 20
TOO_LARGE = "it unpacks to far more than any model does"


class NewerFormatError(InputError):
    pass


def write_archive(record: Record, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def store(node: Record, folder: str) -> dict[str, Any]:
            tables = {name: f"{folder}{name}.parquet" for name in node.tables}
            for name, table in node.tables.items():
                parquet = BytesIO()
                table.rechunk().write_parquet(parquet, statistics=False)
                # ZipInfo's fixed date makes equal models equal files.
                archive.writestr(zipfile.ZipInfo(tables[name]), parquet.getvalue())
            parts = {name: store(part, f"{folder}{name}/") for name, part in node.parts.items()}
            return {"kind": node.kind, "values": node.values, "tables": tables, "parts": parts}

        manifest = {"format": FORMAT, "genoprofile": _core.VERSION, "model": store(record, "")}
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, indent=1, default=_plain))


def _plain(value: Any) -> Any:
    """NumPy numbers as JSON."""
    return value.tolist()


def read_archive(file: IO[bytes]) -> Record:
    size = file.seek(0, 2)
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        expect(unpacked <= MOST_INFLATION * size, TOO_LARGE)
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["format"] > FORMAT:
            raise NewerFormatError(
                f"it has format {manifest['format']}, and genoprofile {_core.VERSION} reads "
                f"formats up to {FORMAT}. Upgrade genoprofile."
            )
        expect(manifest["format"] in (1, FORMAT), f"unknown format {manifest['format']!r}")

        room = SPARE_BYTES + MOST_INFLATION * size

        def table(member: str) -> pl.DataFrame:
            nonlocal room
            room -= unpacked_bytes(parquet := archive.read(member))
            expect(room >= 0, TOO_LARGE)
            frame = pl.read_parquet(parquet)
            # One long text may stand in every row, and takes room once it is worked on.
            room -= int(frame.estimated_size())
            expect(room >= 0, TOO_LARGE)
            return frame

        def fetch(node: dict[str, Any]) -> Record:
            tables = {name: table(at) for name, at in node["tables"].items()}
            parts = {name: fetch(part) for name, part in node["parts"].items()}
            return Record(node["kind"], dict(node["values"]), tables, parts)

        record = fetch(manifest["model"])
        return from_format_1(record) if manifest["format"] == 1 else record
