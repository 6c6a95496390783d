"""A fitted model."""

from __future__ import annotations

import json
from ctypes import c_int64, c_void_p
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._groups import Fields, as_fields, columns_of
from ._input import Source, is_a, labels_of
from ._job import Job, call, warn
from ._library import FACTOR_H, FACTOR_W, Handle, lib
from ._options import lists_options
from ._result import FilePath, Result, as_path, as_table

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[np.floating[Any]]


def get_factor(model: Handle, factor: int, rows: range, k: int, dtype: DTypeLike) -> Array:
    """Rows of W, or of H transposed."""
    values: Array = np.empty((len(rows), k), dtype)
    call(lib.parnmf_model_get_single if values.itemsize == 4 else lib.parnmf_model_get, model,
         factor, c_int64(rows.start), c_int64(len(rows)), c_void_p(values.ctypes.data))
    return values


def _own_rows(job: Job, total: int, source: Source | None) -> range:
    """The rows that this rank gave in memory; otherwise an even share."""
    if job.comm is None:
        return range(total)
    rank, counts = job.comm.rank, job.gather(source.rows.value if source else 0)
    if sum(counts) == total:
        return range(sum(counts[:rank]), sum(counts[:rank + 1]))
    return range(total * rank // len(counts), total * (rank + 1) // len(counts))


def _positions(wanted: Any, names: list[str] | None, count: int, what: str) -> NDArray[np.intp]:
    """Where each name of a pandas index stands among a model's `count`; -1 if nowhere."""
    import pandas as pd
    from anndata.utils import make_index_unique  # TBCE, TBCE-1, as in the library

    if names is None and count != len(wanted):
        raise ValueError(f"the AnnData has {len(wanted)} {what} and the model has {count}, with no "
                         "names to match them by")
    if names is None or names == list(wanted):
        return np.arange(count)
    if what == "cells" and not (wanted.is_unique and len(set(names)) == count):
        raise ValueError("the cells cannot be matched by name, since some names repeat")
    return np.asarray(make_index_unique(pd.Index(names)).get_indexer(make_index_unique(wanted)))


def _as_given(names: list[str] | None, indexes: list[Any]) -> Any:
    """The labels, such as numbers or dates, that the names were made from; or else the names."""
    kept = set(names or ())
    for index in indexes if names else ():
        texts = [str(label) for label in index]
        if [text for text in texts if text in kept] == names:
            return index[[text in kept for text in texts]]
    return names


def _prevalence_table(fields: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each field, group and topic, as in an export's prevalence.tsv."""
    import pandas as pd

    figures = ["prevalence", "standard_error", "low", "high"]
    rows = [(field["field"], group["group"], group["position"], group["documents"], topic, *values)
            for field in fields for group in field["groups"]
            for topic, values in enumerate(zip(*map(group.get, figures), strict=True), 1)]
    table = pd.DataFrame(rows, None, ["field", "group", "position", "documents", "topic", *figures])
    return table.astype(dict.fromkeys(["position", *figures], float))


class Model(Result):
    """X ≈ W H, from `fit`, `load` or `Sweep.consensus`.

    Fixed and seeded components come first, under their names, and then the others by their share.
    Each row of H sums to 1, unless it was fixed. In tables and reports, components are numbered
    from 1. With `comm`, the methods that call the library are collective:
    `topics`, `shares`, `prevalence`, `transform`, `update`, `save`, `report` and `export`.
    """

    rows: range
    """The rows that `W` holds: all of them, or with `comm` this rank's."""

    _pickled = ("info", "_indexes")

    def __init__(self, job: Job, handle: Handle, info: dict[str, Any],
                 source: Source | None = None) -> None:
        super().__init__(job, handle, info)
        self._has_h = "weights" not in info.get("format", "")
        self._indexes = source.indexes if source else []
        self.rows = _own_rows(job, info["rows"], source)
        if job.comm is not None:  # now, so that one rank alone may look at them later
            for name in ["W", "row_names", *["H", "column_names"] * self._has_h]:
                getattr(self, name)

    def __repr__(self) -> str:
        return f"<parnmf.Model of {self.info['rows']} x {self.info['cols']}, k={self.k}>"

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self._has_h else None

    def _model_and_sweep(self) -> tuple[Handle, None]:
        return self._handle, None

    @property
    def k(self) -> int:
        """The number of components."""
        return int(self.info["k"])

    def _factor(self, factor: int, rows: range) -> Array:
        single = self._details["precision"] == "single"
        return get_factor(self._handle, factor, rows, self.k, np.float32 if single else np.float64)

    def _names(self, factor: int, rows: range) -> list[str] | None:
        names: list[str] = Job("names", comm=self._comm).run(
            "names", self._handle, factor, c_int64(rows.start), c_int64(len(rows)))
        return names or None

    @cached_property
    def W(self) -> Array:
        """The weights: a row for each sample, and a column for each component."""
        return self._factor(FACTOR_W, self.rows)

    @cached_property
    def H(self) -> Array:
        """The components: a row for each, and a column for each term."""
        return self._factor(FACTOR_H, range(self.info["cols"])).T

    @cached_property
    def row_names(self) -> list[str] | None:
        """Of the rows of `W`, if the input had names."""
        return self._names(FACTOR_W, self.rows)

    @cached_property
    def column_names(self) -> list[str] | None:
        """Of the columns of `H`, if the input had names."""
        return self._names(FACTOR_H, range(self.info["cols"]))

    @cached_property
    def _details(self) -> dict[str, Any]:
        return dict(Job("details", comm=self._comm).run("details", self._handle))

    @property
    def history(self) -> pd.DataFrame:
        """The loss after each iteration."""
        return as_table(self._details["history"])

    def _topic_labels(self) -> pd.Index:
        import pandas as pd

        names = self.info.get("component_names", [])
        numbers = pd.RangeIndex(len(names) + 1, self.k + 1, name="topic")
        return pd.Index([*names, *numbers], name="topic") if names else numbers

    @property
    def component_names(self) -> list[str]:
        """The names of the fixed and seeded components, and `topic_N` for each of the others."""
        names: list[str] = self.info.get("component_names", [])
        return names + [f"topic_{c + 1}" for c in range(len(names), self.k)]

    def _row_labels(self) -> Any:
        return _as_given(self.row_names, self._indexes) if self.row_names else self.rows

    def weights(self) -> pd.DataFrame:
        """`W` with the input's names."""
        import pandas as pd

        return pd.DataFrame(self.W, self._row_labels(), self._topic_labels())

    def components(self) -> pd.DataFrame:
        """`H` with the input's names."""
        import pandas as pd

        return pd.DataFrame(self.H, self._topic_labels(),
                            _as_given(self.column_names, self._indexes[::-1]))

    def _source(self, job: Job, data: Any, options: dict[str, Any]) -> Source | None:
        """New data are read from the layer or field that the model was fitted on."""
        recipe = self._details["recipe"] or {}
        inherited = {"layer": recipe.get("layer") if is_a(data, "anndata", "AnnData") else None,
                     "text_field": recipe.get("text_field")}
        given = {keyword: value for keyword, value in options.items() if value is not None}
        return None if data is None else Source(job, data, {**inherited, **given})

    def _corpus_job(self, task: str, corpus: Any,
                    options: dict[str, Any]) -> tuple[Job, Source | None]:
        """The library gets the names of the fields to group by, and their values with the rows."""
        fields = as_fields(options.get("group_by"))
        job = Job(task, {**options, "group_by": list(fields)}, self._comm)
        if corpus is not None or all(values is None for values in fields.values()):
            return job, self._source(job, corpus, options)
        return job, self._rows_alone(job, fields)

    def _rows_alone(self, job: Job, fields: Fields) -> Source:
        """A matrix of zeros, which only carries the fields' values."""
        first = next(values for values in fields.values() if values is not None)
        index = first.index if is_a(first, "pandas", "Series") else None
        if index is not None and self.row_names is None:
            if index.dtype.kind in "iu" and not index.is_monotonic_increasing:
                raise ValueError("the values of group_by must be in the order of the model's rows")
            index = None
        blank = SimpleNamespace(format="csr", shape=(len(first), self.info["cols"]), ndim=2,
                                data=np.zeros(0), indices=np.zeros(0, np.int32),
                                indptr=np.zeros(len(first) + 1))
        blank.tocsr = lambda: blank
        source = Source(job, blank, {"group_by": fields})
        source.name(row_names=labels_of(index),
                    column_names=self.column_names if self._has_h else None)
        return source

    def shares(self) -> pd.DataFrame:
        """Each topic's share of each row. `shares().idxmax(axis=1)` is a row's main topic."""
        import pandas as pd

        values = np.empty((len(self.rows), self.k))
        call(lib.parnmf_model_get_shares, self._handle, c_int64(self.rows.start),
             c_int64(len(self.rows)), c_void_p(values.ctypes.data))
        return pd.DataFrame(values, self._row_labels(), self._topic_labels())

    def prevalence(self, corpus: Any = None, *, group_by: Any, **options: Any) -> pd.DataFrame:
        """Each topic's mean share of the rows of each group, with its uncertainty.

        `group_by` names a field of the model's own corpus, or several in a list: columns of a
        DataFrame or of AnnData's obs, keys of records, or fields of files. Or it gives the values:
        a Series or an array, or several in a dict or a DataFrame. Those need no corpus.
        The options are those of reading.
        """
        if is_a(corpus, "anndata", "AnnData"):
            corpus, group_by = None, columns_of(corpus.obs, as_fields(group_by))
        job, source = self._corpus_job("export", corpus, {**options, "group_by": group_by})
        table = _prevalence_table(job.run("prevalence", self._handle, source))
        if "component_names" in self.info:
            table["name"] = table["topic"].map(dict(enumerate(self.component_names, 1)))
        return table

    @lists_options("topics")
    def topics(self, corpus: Any = None, **options: Any) -> pd.DataFrame:
        """A row for each topic, with its share, its top terms and its top documents.

        A corpus, in any form that `fit` takes, adds coherence and, if it is the model's own, the
        start of the top documents as `documents_text`. What is said of the whole model is in the
        table's `attrs`.
        """
        job, source = self._corpus_job("topics", corpus, options)
        result = job.run("topics", self._handle, source)
        table = as_table(result.pop("topics"), "topic")
        table.attrs = result
        first = [column for column in ("share", "terms", "documents") if column in table]
        return table[first + [column for column in table if column not in first]]

    @lists_options("transform")
    def transform(self, data: Any, *, as_frame: bool = False, progress: bool | None = None,
                  **options: Any) -> Any:
        """W for new rows, in any form that `fit` takes: an array, or with `as_frame` a DataFrame.

        They are prepared as the model's own were, and their columns are matched by name.
        """
        if options.get("loss") not in (None, self.info["loss_function"]):
            raise ValueError(f"the model was fitted with loss='{self.info['loss_function']}'")
        job, handle = Job("transform", options, self._comm, progress), Handle("model")
        source = self._source(job, data, options)
        info = job.run("transform", self._handle, source, None, handle.place)
        if info["unconverged_rows"]:
            warn(f"{info['unconverged_rows']} rows had not converged at max_iter", RuntimeWarning)
        if info["rows"] and not info["matched_columns"]:
            warn("the texts have none of the model's terms, so their weights are zero")
        solved = Model(job, handle, info, source)
        return solved.weights() if as_frame else solved.W

    @lists_options("update")
    def update(self, data: Any, *, output: FilePath | None = None, progress: bool | None = None,
               **options: Any) -> Model:
        """A new model that has also learnt from these rows, in any form that `fit` takes.

        Topics keep their numbers, and new terms follow the others. Its `W` is of the new rows.
        """
        job, handle = Job("update", options, self._comm, progress), Handle("model")
        source = self._source(job, data, options)
        info = job.run("update", self._handle, source, as_path(output), handle.place)
        return Model(job, handle, info, source)

    @lists_options("report")
    def report(self, path: FilePath, corpus: Any = None, **options: Any) -> None:
        """Writes the report, one HTML page. A corpus adds what it does to `topics`.

        `group_by`, as in `prevalence`, adds a chart.
        """
        job, source = self._corpus_job("report", corpus, options)
        job.run("report", self._handle, None, source, as_path(path))

    @lists_options("export")
    def export(self, path: FilePath, corpus: Any = None, **options: Any) -> None:
        """Writes an .h5ad file, or else a folder of tables. A corpus serves `group_by`."""
        job, source = self._corpus_job("export", corpus, options)
        job.run("export_with", self._handle, source, as_path(path))

    def annotate(self, adata: Any, *, key_added: str | None = None) -> None:
        """Writes W to `obsm["X_nmf"]`, H transposed to `varm["nmf"]`, and `info` to `uns["nmf"]`.

        `key_added` replaces all three keys. Cells and genes are matched by name, and a gene that
        the model lacks gets zeros.
        """
        import pandas as pd

        cells = _positions(adata.obs_names, self.row_names, len(self.W), "cells")
        # Of a matrix with no names, the columns that preparation kept are named by position.
        steps = (self._details["recipe"] or {}).get("preparation", {})
        numbered = steps.get("numbered_among") == adata.n_vars
        labels = pd.RangeIndex(adata.n_vars).astype(str) if numbered else adata.var_names
        genes = _positions(labels, self.column_names, self.H.shape[1], "genes")
        if (cells < 0).any():
            raise ValueError(f"the model lacks the cell '{adata.obs_names[cells < 0][0]}'; "
                             "transform() gives the weights of new cells")
        if (genes < 0).all():
            raise ValueError("the AnnData has none of the model's genes")
        adata.obsm[key_added or "X_nmf"] = self.W[cells]
        adata.varm[key_added or "nmf"] = self.H.T[genes] * (genes >= 0)[:, None]
        # An .h5ad file can hold neither None nor a list of mixed things.
        adata.uns[key_added or "nmf"] = {"params": {
            key: value if isinstance(value, (str, int, float)) else json.dumps(value)
            for key, value in self.info.items() if value is not None}}
        if "component_names" in self.info:
            adata.uns[key_added or "nmf"]["component_names"] = self.component_names
