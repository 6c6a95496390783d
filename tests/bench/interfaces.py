"""Times tasks and options through the program, the C API and Python, on a small and a large corpus.

The program and the C host are timed as whole processes, and Python as a call once imported.
"""

import argparse
import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import common
import corpora

K = 20


@dataclass
class Case:
    task: str
    source: str
    options: dict[str, object] = field(default_factory=dict)

    @property
    def needs_model(self) -> bool:
        return self.task not in ("fit", "sweep")

    def flags(self) -> list[str]:
        return [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
                for name, value in self.options.items()]

    def output(self) -> str:
        return {"report": "out/report.html", "export": "out/tables"}.get(self.task, "out/made.h5")


TEXT, COUNTS, MODEL = "corpus.jsonl", "counts.h5ad", "model.h5"
CASES = [
    *(Case("fit", TEXT, {"k": K, **options}) for options in [
        {}, {"tfidf": True}, {"ngrams": 2}, {"seed_words": "seeds.txt"}]),
    *(Case("fit", COUNTS, {"k": K, **options}) for options in [
        {}, {"alpha_w": 1e-5, "alpha_h": 1e-5}, {"fix": "known.h5"}, {"missing": "absent"},
        {"memory": "200M"}, {"variable_genes": 2000, "unit_variance": True}]),
    Case("sweep", COUNTS, {"k": "5,10", "restarts": 3, "trials": 1}),
    Case("transform", TEXT), Case("update", TEXT), Case("report", TEXT, {"group_by": "part"}),
    Case("export", TEXT, {"group_by": "part"})]


def prepare(name: str) -> None:
    package, documents_in = corpora.SOURCES[name]
    with open(TEXT, "w") as corpus:
        for i, text in enumerate(documents_in(corpora.contents_of(package, Path.cwd()))):
            print(json.dumps({"text": text, "part": i % 10}), file=corpus)
    common.parnmf("convert", TEXT, "--stop-words", "auto", "--min-df", 2, "-o", COUNTS)
    common.parnmf("fit", COUNTS, "-k", 3, "-o", "known.h5")
    common.parnmf("fit", TEXT, "-k", K, "-o", MODEL)
    topics = common.parnmf("topics", MODEL, "--top", 3, "--by", "specificity").result["topics"]
    Path("seeds.txt").write_text("".join(
        f"seed {i}: {' '.join(term['name'] for term in topic['terms'])}\n"
        for i, topic in enumerate(topics[:3])))


def by_program(ranks: int, case: Case) -> None:
    common.parnmf(case.task, *[MODEL] * case.needs_model, case.source, *case.flags(),
                  "-o", case.output(), ranks=ranks)


def by_api(ranks: int, case: Case) -> None:
    options = [word for name, value in case.options.items()
               for word in (name, "yes" if value is True else str(value))]
    subprocess.run([*common.launcher(ranks), common.PARNMF.parent / "tests/bench_task", case.task,
                    MODEL if case.needs_model else "-", case.source, case.output(), *options],
                   env=common.system_environment(), check=True)


def by_python(case: Case) -> None:
    parnmf = sys.modules["parnmf"]
    call = getattr(parnmf.load(MODEL) if case.needs_model else parnmf, case.task)
    if case.task in ("report", "export"):
        call(case.output(), case.source, **case.options)
    elif case.task == "transform":
        call(case.source)
    else:
        call(case.source, output=case.output(), **case.options)


FACES = {"program": partial(by_program, 1), "as ranks": partial(by_program, common.CORES),
         "C API": partial(by_api, 1), "C API as ranks": partial(by_api, common.CORES),
         "Python": by_python}


def seconds(case: Case, face: str) -> float:
    os.mkdir("out")
    taken = common.seconds_of(partial(FACES[face], case))
    shutil.rmtree("out")
    return taken


def rows(repeats: int) -> Iterator[list[object]]:
    for case in CASES:
        yield [" ".join([case.task, case.source, *case.flags()]),
               *(statistics.median(seconds(case, face) for _ in range(repeats)) for face in FACES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", choices=corpora.SOURCES,
                        default=["manpages", "kparagraphs"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.environ.setdefault("OMPI_MCA_pml", "ob1")  # or each launch would probe for networks
    common.use_package_in_place()
    importlib.import_module("parnmf")
    warnings.simplefilter("ignore")
    for name in arguments.corpora:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            prepare(name)
            common.print_table([f"{name}, seconds", *FACES], rows(arguments.repeats))


if __name__ == "__main__":
    main()
