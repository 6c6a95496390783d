"""Fast non-negative matrix factorization, X ≈ W H, on one machine or many.

`NMF` stands in for scikit-learn's. `fit` also takes texts, AnnData and files, `sweep` helps to
choose k, and `load` opens what they or the program `parnmf` saved.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._components import fitting_job, table_source
from ._input import Source
from ._job import Job, Stopped, warn
from ._library import Handle, lib
from ._model import Model
from ._options import lists_options
from ._result import FilePath, as_path
from ._sweep import Sweep

if TYPE_CHECKING:
    from ._estimator import NMF, non_negative_factorization

__all__ = ["NMF", "Model", "Stopped", "Sweep", "fit", "load", "non_negative_factorization",
           "sweep", "transform"]
__version__: str = lib.parnmf_version().decode()


@lists_options("fit")
def fit(data: Any, k: int, *, output: FilePath | None = None, comm: Any = None,
        progress: bool | None = None, **options: Any) -> Model:
    """Factorizes the data into k components.

    Parameters
    ----------
    data
        A numpy array, a scipy sparse matrix, a DataFrame or AnnData, with a row for each sample;
        a path, or a list of paths; or any iterable of texts, which is read once.
    output
        A file for the model. Checkpoints are kept beside it, and the same call resumes from them.
    comm
        An mpi4py communicator. Each rank gives its own rows, texts or files.
    progress
        Whether to show progress. By default, long work shows it in a terminal or a notebook.
    fix, init_from, seed_words
        Each takes a file, or a dict such as {"space": ["nasa", "orbit"]}, or components in any
        form that `transform` takes.
    """
    job, handle = fitting_job("fit", {"k": k, **options}, comm, progress), Handle("model")
    source = Source(job, data, options)
    info = job.run("fit", source, as_path(output), handle.place)
    speaks = comm is None or comm.rank == 0
    if speaks and info["dead_parts"] == info["k"]:
        warn("the penalty leaves no weight in any component; lower alpha_w or alpha_h")
    elif speaks and info["stop_reason"] != "converged" and info["tol"] > 0:
        limit = "max_iter" if info["stop_reason"] == "max_iter" else "time_limit"
        warn(f"the fit reached {limit} after {info['iterations']} iterations, before it converged",
             RuntimeWarning)
    return Model(job, handle, info, source)


@lists_options("sweep")
def sweep(data: Any, k: int | str | Iterable[int], *, output: FilePath | None = None,
          comm: Any = None, progress: bool | None = None, **options: Any) -> Sweep:
    """Fits many times at each k, to suggest one and to show which components recur.

    The parameters are those of `fit`. With `output`, finished fits are kept beside that file, so
    that the sweep can be resumed or extended.
    """
    job, handle = fitting_job("sweep", {"k": k, **options}, comm, progress), Handle("sweep")
    source = Source(job, data, options)
    source.read_once(job)
    info = job.run("sweep", source, as_path(output), handle.place)
    return Sweep(job, handle, info, None if source.paths else source)


@lists_options("transform")
def transform(components: Any, data: Any, *, loss: str | None = None, comm: Any = None,
              **options: Any) -> Any:
    """W for the data under given components, as `Model.transform` finds it.

    The components are a path to a table or a model; a DataFrame with a row for each term; a dict
    such as {"signature": {"term": weight}}; or an array with a row for each component. With
    `comm`, every rank gives all of them.
    """
    if isinstance(components, Model):
        return components.transform(data, loss=loss, **options)
    job, handle = Job("transform", {"loss": loss}, comm), Handle("model")
    info = job.run("from_table", table_source(job, components), handle.place)
    return Model(job, handle, info).transform(data, **options)


def load(path: FilePath, *, comm: Any = None) -> Any:
    """Opens a stored file as the `Model` or the `Sweep` that it is."""
    job, model, fits = Job("load", comm=comm), Handle("model"), Handle("sweep")
    info = job.run("load", as_path(path), model.place, fits.place)
    return Model(job, model, info) if model.pointer else Sweep(job, fits, info)


if not TYPE_CHECKING:
    def __getattr__(name: str) -> Any:
        """Only the stand-ins need scikit-learn, which takes a second to import."""
        if name not in __all__:
            raise AttributeError(f"module 'parnmf' has no attribute '{name}'")
        from . import _estimator

        return getattr(_estimator, name)
