"""Python's containers as a parnmf_input. Arrays of floats are lent to the library, not copied."""

from __future__ import annotations

import ctypes
import numbers
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _library as c
from ._groups import Fields, GroupReader, as_fields, columns_of, is_missing
from ._job import Job


def is_a(value: Any, module: str, kind: str) -> bool:
    """Imports nothing: a value can only be of a module that is loaded."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def _strings(texts: Sequence[bytes | None]) -> Any:
    return (ctypes.c_char_p * len(texts))(*texts)


def labels_of(index: Any) -> Any:
    """pandas' default index only counts."""
    counts = is_a(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1)
    return None if counts else index


def _floats(values: NDArray[Any]) -> NDArray[Any]:
    """Integers become float32 where that holds them exactly."""
    if values.dtype.kind not in "biufO":
        raise TypeError(f"X must hold real numbers, not {values.dtype}")
    exact = values.dtype.kind in "biu" and values.max(initial=0) <= 1 << 24
    single = exact or (values.dtype.kind == "f" and values.itemsize <= 4)
    return np.require(values, np.float32 if single else np.float64, "A")


def unmasked(matrix: Any) -> Any:
    """Masked entries become NaN, which the library takes only with `missing`."""
    if not np.ma.is_masked(matrix):
        return matrix
    return np.where(matrix.mask, np.nan, _floats(matrix.filled(0)))


def _by_width(name: str, array: NDArray[Any]) -> dict[str, int]:
    return {f"{name}{8 * array.itemsize}": array.ctypes.data}


def _are_paths(items: Sequence[Any]) -> bool:
    """A mistyped path must be refused, and not have its list fitted as short texts."""
    def each_exists_or_matches(pattern: str) -> bool:
        return all(isinstance(item, os.PathLike) or (
            isinstance(item, str) and (re.fullmatch(pattern, item) or os.path.exists(item)))
            for item in items)

    return each_exists_or_matches(r"\S*(\.\w+|/)") or (
        each_exists_or_matches(r".*(\.\w+|/[^/]*)") and any(map(os.path.exists, items)))


def _column_labels(table: Any) -> Any:
    """Of a table of pandas, polars or pyarrow. In the last, `columns` are the values."""
    return table.column_names if hasattr(type(table), "column_names") else table.columns


def _field(record: Any, fields: Iterable[Any], field: str, option: str, where: str) -> Any:
    if field not in fields:
        raise ValueError(f"{where} has no field '{field}'; give {option}, one of {list(fields)}")
    return record[field]


def _is_matrix(data: Any) -> bool:
    if isinstance(data, (list, tuple)) and data:
        return isinstance(data[0], numbers.Number) or (
            isinstance(data[0], (list, tuple, np.ndarray)) and np.array(data[0]).dtype.kind != "U")
    if getattr(data, "ndim", None) == 1:
        return isinstance(data, np.ndarray) and data.dtype.kind in "biufc"
    return hasattr(data, "ndim") or hasattr(data, "to_memory")


class Source:
    """A parnmf_input, with all that it points to.

    Of the options, it applies `layer`, `text_field`, `id_field` and `group_by` to data in memory.
    """

    def __init__(self, job: Job, data: Any, options: Mapping[str, Any] | None = None) -> None:
        self.input = c.Input()
        self._as_parameter_ = ctypes.byref(self.input)
        self.kept: list[Any] = []
        self.rows = ctypes.c_int64()  # that this rank gave in memory
        self.paths: list[bytes] = []
        self.indexes: list[Any] = []  # pandas' own labels, of which the library holds the texts
        self.fields: Fields = as_fields((options or {}).get("group_by"))
        with job.together():
            self._take(job, data, options or {})
            self._take_groups()
        shards = job.gather(self.paths)
        if any(own != self.paths for own in shards):
            self.paths = [path for own in shards for path in own]
        if self.paths:
            if isinstance(data, (list, tuple)) and not data:  # no shards, rather than no texts
                self.input.read_text = c.TextReader()
            self.input.path_count, self.input.paths = len(self.paths), _strings(self.paths)

    def read_once(self, job: Job) -> None:
        """Keeps the counts of streamed texts, which cannot be read again."""
        if self.input.read_text:
            matrix = c.Handle("matrix")
            job.run("read", self, matrix.place)
            self.kept.append(matrix)
            self.input.read_text, self.input.matrix = c.TextReader(), matrix.pointer

    def _take(self, job: Job, data: Any, options: Mapping[str, Any]) -> None:
        text_field, id_field = options.get("text_field"), options.get("id_field")
        is_table = hasattr(data, "columns") and hasattr(data, "__array__")
        index = labels_of(getattr(data, "index", None)) if hasattr(data, "iloc") else None
        if is_table and self.fields:
            labels = [name for name, values in self.fields.items() if values is None]
            self.fields = columns_of(data, self.fields)
            if is_a(data, "pandas", "DataFrame") and not text_field:
                data = data.drop(columns=labels, errors="ignore")
        if isinstance(data, (str, bytes, os.PathLike)):
            self.paths = [os.fsencode(data)]
        elif isinstance(data, (list, tuple)) and data and _are_paths(data):
            self.paths = [os.fsencode(path) for path in data]
        elif is_a(data, "anndata", "AnnData"):
            self._take_anndata(data, options.get("layer"))
        elif options.get("layer") not in (None, "X"):
            raise ValueError(f"layer needs AnnData or a file, not a {type(data).__name__}")
        elif is_table and text_field:
            fields = _column_labels(data)
            texts = _field(data, fields, text_field, "text_field", "the table")
            names = _field(data, fields, id_field, "id_field", "the table") if id_field else index
            self._take_texts(job, texts, names)
        elif is_table:
            self._take_table(data, index)
        elif _is_matrix(data):
            self._take_matrix(data)
        elif isinstance(data, Mapping):
            self._take_texts(job, data.values(), data.keys())
        elif isinstance(data, Iterable):
            self._take_texts(job, data, index, text_field or "text", id_field)
        else:
            raise TypeError(f"parnmf takes a matrix, paths or texts, not a {type(data).__name__}")

    def _take_groups(self) -> None:
        """Of a matrix. Texts bring theirs as they are read."""
        if self.paths and any(values is not None for values in self.fields.values()):
            raise ValueError("with files, group_by takes the names of their fields, not values")
        if self.fields and not self.paths and not self.input.read_text:
            groups = GroupReader(self.fields)
            self.input.groups = _strings([value for _ in range(self.rows.value)
                                          for value in groups.take()])
            groups.finish()

    def name(self, **lists: Any) -> None:
        for member, names in lists.items():
            if names is not None:
                setattr(self.input, member, _strings([str(name).encode() for name in names]))

    def _take_anndata(self, data: Any, layer: str | None) -> None:
        layers = ["X", *["raw"] * (data.raw is not None), *data.layers]
        if layer and layer not in layers:
            raise ValueError(f"the AnnData has no layer '{layer}'; it has {layers}")
        self.fields = columns_of(data.obs, self.fields)
        genes = data.raw if layer == "raw" else data
        matrix = genes.X if layer in (None, "X", "raw") else data.layers[layer]
        if matrix is None:
            raise ValueError(f"the AnnData has no X; give layer, one of {layers[1:]}")
        self._take_matrix(matrix)
        self.name(row_names=data.obs_names, column_names=genes.var_names,
                  column_ids=genes.var.get("gene_ids"),
                  column_types=genes.var.get("feature_types"))

    def _take_table(self, table: Any, index: Any) -> None:
        columns = _column_labels(table)
        kinds = (table.dtypes if hasattr(table, "iloc")
                 else [np.asarray(table[label][:0]).dtype for label in columns])
        for label, kind in zip(columns, kinds, strict=True):
            if kind.kind not in "biuf":
                raise TypeError(f"the column {label!r} holds {kind}, not numbers. Drop it, make it "
                                "the index, or name it as text_field")
        if is_a(table, "pandas", "DataFrame"):
            self.indexes, table = [table.index, columns], _values_of(table)
        self._take_matrix(table)
        self.name(row_names=index, column_names=labels_of(columns))

    def _take_matrix(self, matrix: Any) -> None:
        if hasattr(matrix, "to_memory"):  # AnnData's sparse matrix on disk
            matrix = matrix.to_memory()
        sparse = hasattr(matrix, "tocsr")
        matrix = unmasked(matrix)
        matrix = matrix if sparse else np.asarray(matrix)
        if matrix.ndim != 2:
            raise ValueError(f"X must have 2 dimensions, not {matrix.ndim}")
        self.rows.value = matrix.shape[0]
        if sparse:
            self._take_sparse(matrix if matrix.format == "csc" else matrix.tocsr())
            return
        values = _floats(matrix)
        values = values if any(values.strides) else values.copy()  # one number, broadcast
        self.kept.append(values)
        steps = [stride // values.itemsize for stride in values.strides]
        self.input.dense = ctypes.pointer(
            c.Dense(*values.shape, *steps, **_by_width("values", values)))

    def _take_sparse(self, matrix: Any) -> None:
        shape = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
        offsets = np.ascontiguousarray(matrix.indptr, np.int64)
        indices = np.ascontiguousarray(matrix.indices,
                                       np.int32 if matrix.indices.itemsize <= 4 else np.int64)
        values = np.ascontiguousarray(_floats(matrix.data))
        if len(offsets) != shape[0] + 1 or offsets[-1] > min(len(indices), len(values)):
            raise ValueError("X is damaged: its indptr does not fit its shape and its data")
        self.kept += [offsets, indices, values]
        setattr(self.input, matrix.format, ctypes.pointer(c.Csr(
            *shape, offsets.ctypes.data, **_by_width("columns", indices),
            **_by_width("values", values))))

    def _take_texts(self, job: Job, items: Iterable[Any], names: Iterable[Any] | None,
                    text_field: str = "text", id_field: str | None = None) -> None:
        if is_a(names, "pandas", "Index") or is_a(names, "pandas", "Series"):
            self.indexes = [sys.modules["pandas"].Index(names)]
        texts = _encoded_texts(items, names, text_field, id_field, GroupReader(self.fields))
        current, count = c.Text(), self.rows  # `current` holds the bytes until the next call

        def read(place: Any, _context: int) -> int:
            try:
                job.in_users_code = True
                current.text, current.length, current.name, current.groups = next(texts)
                job.in_users_code = False
                place[0] = current
                count.value += 1
                if count.value % 1024 == 0:
                    job.progress.show(f"{count.value:,} texts read")
            except BaseException as failure:
                job.in_users_code = False
                if isinstance(failure, StopIteration):
                    return 0
                job.pending = failure
            return -1 if job.pending else 1

        self.input.read_text = c.TextReader(read)


def _values_of(frame: Any) -> Any:
    """Left to numpy, nullable columns would become objects, and NA would be no number."""
    kinds = set(frame.dtypes)
    if kinds and all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
        return frame.sparse.to_coo()
    if all(isinstance(kind, np.dtype) for kind in kinds):
        return frame
    return frame.to_numpy(float, na_value=np.nan)


def _encoded_texts(items: Iterable[Any], names: Iterable[Any] | None, text_field: str,
                   id_field: str | None,
                   groups: GroupReader) -> Iterator[tuple[bytes, int, bytes | None, Any]]:
    labels = None if names is None else iter(names)
    for place, item in enumerate(items):
        name = None if labels is None else str(next(labels))
        values = _strings(groups.take(item)) if groups.columns else None
        if not isinstance(item, (str, bytes)):
            if isinstance(item, Mapping):
                if id_field:
                    name = str(_field(item, item, id_field, "id_field", f"record {place}"))
                item = _field(item, item, text_field, "text_field", f"record {place}")
            item = item.as_py() if hasattr(item, "as_py") else item  # pyarrow's scalars
            if is_missing(item):
                item = ""
            elif not isinstance(item, (str, bytes)):
                hint = "; give paths in a list" * isinstance(item, os.PathLike)
                raise TypeError(f"item {place} (counting from 0) is {item!r:.40}, not a text{hint}")
        text = item.encode(errors="replace") if isinstance(item, str) else item
        yield text, len(text), None if name is None else name.encode(), values
    groups.finish()
