"""The keyword `group_by`: fields of the corpus by name, or the values themselves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# Each field's values, one for each row; or None if they are to be found in the corpus.
Fields = dict[str, Any]


def as_fields(group_by: Any) -> Fields:
    if group_by is None:
        return {}
    if isinstance(group_by, str):
        return {group_by: None}
    if isinstance(group_by, Mapping) or hasattr(group_by, "columns"):
        return {str(name): group_by[name] for name in group_by}
    if isinstance(group_by, (list, tuple)):
        return dict.fromkeys(map(str, group_by))
    return {str(getattr(group_by, "name", None) or "group"): group_by}


def columns_of(table: Any, fields: Fields) -> Fields:
    """Looks the named fields up in a table, or in the levels of its index."""
    columns = list(getattr(table, "column_names", None) or table.columns)
    levels = [name for name in getattr(getattr(table, "index", None), "names", []) if name]

    def column(name: str) -> Any:
        if name not in columns + levels:
            raise ValueError(f"there is no column '{name}'; group_by takes one of "
                             f"{columns + levels}")
        return table[name] if name in columns else table.index.get_level_values(name)

    return {name: column(name) if values is None else values for name, values in fields.items()}


def is_missing(value: Any) -> bool:
    """As Python, numpy and pandas mark that."""
    return not isinstance(value, (str, bytes)) and str(value) in ("None", "nan", "NaT", "<NA>")


def _as_text(value: Any) -> bytes | None:
    value = value.as_py() if hasattr(value, "as_py") else value  # pyarrow's scalars
    if is_missing(value):
        return None
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if not isinstance(value, (str, bytes)):
        text = text.removesuffix(".0").removesuffix(" 00:00:00")
    return text.encode(errors="replace")


class GroupReader:
    """Gives the rows' values of the fields as text, one row after another."""

    def __init__(self, fields: Fields) -> None:
        self.columns: dict[str, Iterator[Any] | None] = {
            name: iter(values) if isinstance(values, Iterable) else None
            for name, values in fields.items()}

    def take(self, record: Any = None) -> list[bytes | None]:
        """A field without values is looked up in the row's record."""
        values = []
        for name, column in self.columns.items():
            if column is None and not isinstance(record, Mapping):
                raise ValueError(f"the corpus has no fields; give the values of '{name}', as "
                                 f"group_by={{'{name}': values}}")
            value = record.get(name) if column is None else next(column, self)
            if value is self:
                raise ValueError(f"group_by has fewer values of '{name}' than there are rows")
            values.append(_as_text(value))
        return values

    def finish(self) -> None:
        for name, column in self.columns.items():
            if column is not None and next(column, self) is not self:
                raise ValueError(f"group_by has more values of '{name}' than there are rows")
