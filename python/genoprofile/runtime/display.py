"""How results show themselves, in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from html import escape

import polars as pl


class Summarized(ABC):
    """Prints as a few lines of text, followed by the head of its main table."""

    @abstractmethod
    def _summary(self) -> list[str]: ...

    def _preview(self) -> pl.DataFrame | None:
        return None

    def __repr__(self) -> str:
        table = self._preview()
        with pl.Config(
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
            tbl_cols=-1,
            tbl_rows=10,
            fmt_str_lengths=40,
        ):
            head = [] if table is None or table.is_empty() else [str(table.head(10))]
        return "\n".join([*self._summary(), *head])

    def _repr_html_(self) -> str:
        table = self._preview()
        text = "<br>".join(map(escape, self._summary()))
        return f"<p>{text}</p>" + ("" if table is None else table.head(10)._repr_html_())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
