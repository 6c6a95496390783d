"""Keywords, which are the library's table of options."""

from __future__ import annotations

import difflib
import functools
import itertools
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from keyword import iskeyword
from typing import Any, TypeVar

import numpy as np

from ._library import Option, lib

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def options_of(task: str | None) -> dict[str, Option]:
    """By keyword. Python reserves `from`, so that one is `from_`."""
    rows = (lib.parnmf_option_at(task and task.encode(), i) for i in itertools.count())
    named = ((row[0].name.decode(), row[0]) for row in itertools.takewhile(bool, rows))
    return {name + "_" * iskeyword(name): option for name, option in named}


def _is_switch(option: Option) -> bool:
    return not option.value_name and not option.choices


def _as_text(value: Any) -> bytes:
    if isinstance(value, (bool, np.bool_)):
        return b"yes" if value else b"no"
    return os.fsencode(value if isinstance(value, (bytes, os.PathLike)) else str(value))


def as_settings(task: str, keywords: Mapping[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    """The arguments of each parnmf_set. None leaves an option at its default."""
    known = options_of(task)
    for keyword, value in keywords.items():
        if keyword not in known:
            hint = "".join(f"; did you mean '{near}'?"
                           for near in difflib.get_close_matches(keyword, known, 1))
            raise TypeError(f"{task}() got an unexpected keyword argument '{keyword}'{hint}")
        if value is None:
            continue
        option = known[keyword]
        several = isinstance(value, Iterable) and not isinstance(value, (str, bytes))
        texts = [_as_text(item) for item in (value if several else [value])]
        if b"repeated" not in option.help:
            texts = [b",".join(texts)]
        for text in texts:
            yield option.name, text


def respell(text: bytes) -> str:
    """Writes the `min_df` or `header=no` of a message as a keyword."""
    def as_keyword(match: re.Match[str]) -> str:
        keyword, value = match[1] + "_" * iskeyword(match[1]), match[2]
        option = options_of(None).get(keyword)
        if option is None:
            return match[0]
        if value is None:
            return f"{keyword}=True" if _is_switch(option) else keyword
        return f"{keyword}={value if value.replace('.', '', 1).isdigit() else repr(value)}"

    return re.sub(r"`(\w+)(?:=([^`]*))?`", as_keyword, text.decode(errors="backslashreplace"))


def lists_options(task: str) -> Callable[[Function], Function]:
    """Appends the task's keywords to a docstring."""
    def describe(keyword: str, option: Option) -> str:
        choices = itertools.takewhile(bool, option.choices or ())
        takes = option.value_name or b"|".join(choices) or b"bool"
        return f"{keyword} : {takes.decode()}\n    {respell(option.help)}"

    def decorate(function: Function) -> Function:
        first, _, rest = (function.__doc__ or "").partition("\n")
        lines = [describe(*item) for item in options_of(task).items() if item[0] != "k"]
        function.__doc__ = "\n".join([first, textwrap.dedent(rest), "Options\n-------", *lines])
        return function

    return decorate
