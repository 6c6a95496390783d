"""Components that the user gives, as the library's tables: a row for each term."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._input import Source, is_a
from ._job import Job, call
from ._library import lib
from ._model import Model

_TAKE_TABLES = ("fix", "init_from", "seed_words")


def _is_in_memory(value: Any) -> bool:
    return value is not None and not isinstance(value, (str, bytes, os.PathLike))


def _weights_by_term(component: Any) -> dict[Any, float]:
    if hasattr(component, "items"):
        return dict(component.items())
    if isinstance(component, str):
        words = component.split("," if "," in component else None)
        component = filter(None, map(str.strip, words))
    return dict.fromkeys(component, 1)


def table_source(job: Job, given: Any) -> Source:
    """Of a path, a Model, a DataFrame, a Series, a dict, or an array shaped like H."""
    if not _is_in_memory(given):
        return Source(job, given)
    if is_a(given, "pandas", "Series"):
        given = given.to_frame("topic_1" if given.name is None else given.name)
    if is_a(given, "pandas", "DataFrame"):  # Model.components() has a row for each topic
        return Source(job, given.T if given.index.name == "topic" else given)
    terms = names = None
    if isinstance(given, Model):
        given, terms, names = given.H, given.column_names, given.component_names
    elif isinstance(given, Mapping):
        names, components = list(given), [_weights_by_term(each) for each in given.values()]
        terms = list(dict.fromkeys(term for each in components for term in each))
        given = [[each.get(term, 0) for term in terms] for each in components]
    source = Source(job, given.T if hasattr(given, "tocsr") else np.atleast_2d(given).T)
    source.name(row_names=terms, column_names=names)
    return source


def fitting_job(task: str, options: Mapping[str, Any], comm: Any, progress: bool | None) -> Job:
    """A job whose options may hold components in place of their files."""
    tables = {name: options[name] for name in _TAKE_TABLES if _is_in_memory(options.get(name))}
    job = Job(task, {**options, **dict.fromkeys(tables)}, comm, progress)
    for name, given in tables.items():
        job.kept.append(source := table_source(job, given))
        call(lib.parnmf_set_table, job.handle, name.encode(), source)
    return job
