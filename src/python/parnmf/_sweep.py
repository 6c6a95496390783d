"""Many fits at several k."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._input import Source
from ._job import Job
from ._library import Handle
from ._model import Model
from ._result import Result, as_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Sweep(Result):
    """The result of `sweep`: which k suits the data, and which components recur."""

    def __init__(self, job: Job, handle: Handle, info: dict[str, Any],
                 source: Source | None = None) -> None:
        super().__init__(job, handle, info)
        self._source = source

    def __repr__(self) -> str:
        ks = [at["k"] for at in self.info["ranks"]]
        return f"<parnmf.Sweep of k={ks}, suggested_k={self.suggested_k}>"

    def _model_and_sweep(self) -> tuple[None, Handle]:
        return None, self._handle

    @property
    def suggested_k(self) -> int | None:
        """None if the sweep suggests none. `info["reason"]` says why."""
        k: int | None = self.info["suggested_k"]
        return k

    @property
    def table(self) -> pd.DataFrame:
        """A row of figures for each k."""
        return as_table([{key: value for key, value in at.items() if key != "parts"}
                         for at in self.info["ranks"]], "k")

    def plot(self) -> Figure:
        """Draws the held-out loss, the stability and the error against k, with matplotlib."""
        import matplotlib.pyplot as plt

        table = self.table
        curves = {"heldout_loss": "held-out loss", "stability": "stability",
                  "best_error": "relative error of the best fit"}
        drawn = [column for column in curves if table[column].notna().any()]
        figure, axes = plt.subplots(1, len(drawn), figsize=(3.6 * len(drawn), 3), squeeze=False,
                                    layout="constrained")
        for panel, column in zip(axes[0], drawn, strict=True):
            errors = table["heldout_error"].astype(float) if column == "heldout_loss" else None
            panel.errorbar(table.index, table[column].astype(float), errors, marker="o")
            panel.set(xlabel="k", title=curves[column])
            if column == "stability":
                panel.set_ylim(0, 1.05)
            panel.locator_params(axis="x", integer=True)
            if self.suggested_k:
                panel.axvline(self.suggested_k, color="gray", linestyle=":", label="suggested k")
        if self.suggested_k:
            axes[0, 0].legend()
        return figure

    def consensus(self, k: int | None = None, data: Any = None, *, layer: str | None = None,
                  text_field: str | None = None, id_field: str | None = None,
                  **options: Any) -> Model:
        """A model of the consensus components at k, by default the suggested one.

        Its W is solved for the sweep's input. A loaded sweep reads its files again; if it was
        made of data in memory, give those as `data`, with their `layer`, `text_field` and
        `id_field`.
        """
        job, handle = Job("consensus", {"k": k, **options}, self._comm), Handle("model")
        source = self._source
        if data is not None:
            fields = {"layer": layer, "text_field": text_field, "id_field": id_field}
            source = Source(job, data, fields)
        info = job.run("consensus", self._handle, source, None, handle.place)
        return Model(job, handle, info, source)
