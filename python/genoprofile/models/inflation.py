"""How large a Parquet table will be in memory, from its headers alone.

Polars allocates whatever the headers ask for, and shows none of their sizes beforehand. They are
Thrift structs in the compact protocol, whose fields are known by number.
"""

from typing import Any

from genoprofile.models.scorer import expect

VALUE_BYTES = 16
_ROW_GROUPS, _ROWS, _COLUMNS, _METADATA = 4, 3, 1, 3
_VALUES, _PACKED_BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET = 5, 7, 9, 11
_PAGE_BYTES, _PACKED_PAGE_BYTES, _PAGE_KINDS = 2, 3, (5, 7, 8)


def unpacked_bytes(parquet: bytes) -> int:
    footer = len(parquet) - 8 - int.from_bytes(parquet[-8:-4], "little")
    expect(parquet[-4:] == b"PAR1" and footer >= 4, "a table is not Parquet")
    file = _Thrift(parquet, footer).struct()
    total, walked = abs(file[_ROWS]), 0
    for group in file[_ROW_GROUPS]:
        for column in (chunk[_METADATA] for chunk in group[_COLUMNS]):
            start = column.get(_DICTIONARY_OFFSET) or column[_DATA_OFFSET]
            pages, values = _Thrift(parquet, start), 0
            walked += column[_PACKED_BYTES]
            expect(start > 0 and walked <= len(parquet), "a table's columns overlap")
            while pages.at < start + column[_PACKED_BYTES]:
                page = pages.struct()
                pages.at += abs(page[_PACKED_PAGE_BYTES])
                values += sum(abs(page[kind][1]) for kind in _PAGE_KINDS if kind in page)
                total += abs(page[_PAGE_BYTES])
            total += VALUE_BYTES * max(values, column[_VALUES], group[_ROWS])
    return int(total)


class _Thrift:
    def __init__(self, data: bytes, at: int) -> None:
        self.data, self.at = data, at

    def struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while head := self._byte():
            number = number + (head >> 4) if head >> 4 else self._integer()
            fields[number] = None if head & 15 in (1, 2) else self._value(head & 15)
        return fields

    def _value(self, kind: int) -> Any:
        """Only integers, lists and structs are kept."""
        match kind:
            case 1 | 2 | 3:
                return self._byte()
            case 4 | 5 | 6:
                return self._integer()
            case 7 | 8:
                size = 8 if kind == 7 else self._unsigned()
                self.at += size
                return None
            case 9 | 10:
                head = self._byte()
                count = head >> 4 if head >> 4 < 15 else self._unsigned()
                expect(count <= len(self.data) - self.at, "a table's header is too short")
                return [self._value(head & 15) for _ in range(count)]
            case _:
                expect(kind == 12, "a table's header has an unknown type")
                return self.struct()

    def _byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def _unsigned(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            value |= ((byte := self._byte()) & 127) << shift
            if byte < 128:
                break
        return value

    def _integer(self) -> int:
        value = self._unsigned()
        return (value >> 1) ^ -(value & 1)
