"""What a model and a sweep have in common: a file, a report, and pickling."""

from __future__ import annotations

import html
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._job import Job
from ._library import Handle

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]


def as_path(path: FilePath | None) -> bytes | None:
    return None if path is None else os.fsencode(path)


def as_table(records: list[dict[str, Any]], index: str | None = None) -> pd.DataFrame:
    """A row for each record of a result, and a column for each field that it has.

    A list of named things, such as `terms`, becomes a list of their names. Their other fields
    become lists too, in the last columns, such as `terms_weight`.
    """
    import pandas as pd

    def flatten(record: dict[str, Any]) -> dict[str, Any]:
        row, last = dict(record), {}
        for key, items in record.items():
            if isinstance(items, list) and items and isinstance(items[0], dict):
                lists = {field: [item.get(field) for item in items] for field in items[0]}
                row[key] = lists.pop("name", items)
                last.update({f"{key}_{field}": values for field, values in lists.items()})
        return {**row, **last}

    table = pd.json_normalize([flatten(record) for record in records], sep="_")
    return table.set_index(index) if index else table


class Result:
    """A result that the library holds. If it was made with `comm`, its methods are collective."""

    info: dict[str, Any]
    """What the program prints under `--json`."""

    _pickled: tuple[str, ...] = ("info",)  # beside the file

    def __init__(self, job: Job, handle: Handle, info: dict[str, Any]) -> None:
        self._comm, self._handle, self.info = job.comm, handle, info

    def _model_and_sweep(self) -> tuple[Handle | None, Handle | None]:
        raise NotImplementedError

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Writes the file that the program would. Only `force` replaces an existing one."""
        Job("save", {"force": force}, self._comm).run("save", *self._model_and_sweep(),
                                                      as_path(path))

    def report(self, path: FilePath, **options: Any) -> None:
        """Writes the report, one HTML page. The options are those of `parnmf report`."""
        Job("report", options, self._comm).run("report", *self._model_and_sweep(), None,
                                               as_path(path))

    def _repr_html_(self) -> str | None:
        if self._comm is not None:
            return None
        with tempfile.TemporaryDirectory() as folder:
            self.report(page := Path(folder, "report.html"))
            source = page.read_text("utf-8")
        # Without a base, a link within the page would load the notebook into the frame.
        source = html.escape(source.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return (f'<iframe title="parnmf report" sandbox="allow-scripts" srcdoc="{source}" '
                'style="width: 100%; height: 640px; border: 0"></iframe>')

    def __reduce__(self) -> tuple[Any, ...]:
        if self._comm is not None:
            raise TypeError("a result made with comm lies on all ranks, so save() it instead")
        with tempfile.TemporaryDirectory() as folder:
            self.save(file := Path(folder, f"{type(self).__name__.lower()}.h5"))
            state = {name: getattr(self, name) for name in self._pickled}
            return _unpickle, (file.name, file.read_bytes()), state


def _unpickle(name: str, contents: bytes) -> Any:
    """The library keeps the file open, so it needs its name no longer."""
    from . import load

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, name).write_bytes(contents)
        return load(Path(folder, name))
