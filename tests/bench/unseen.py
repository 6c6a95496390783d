"""Builds the unseen cases of best_fit.py, as NAME.npz, from data in Debian packages.

They check that the defaults serve other kinds of data, so never tune on them. The packages are not
installed. Reading R's data files needs Rscript.
"""

import gzip
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io.wavfile
import scipy.signal
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer

import common
import corpora

CASES = ["depends:50", "lecturers:8", "satellite:6", "spectra:3", "clothes:25",
         "fortunes.tfidf:100", "includes:15:kl", "speech:12:kl", "foldoc:30:kl"]


def links(targets_by_node: Iterable[list[str]]) -> Any:
    """A row for each node that has links, and a column for each target of two or more."""
    x = CountVectorizer(analyzer=list, binary=True, min_df=2).fit_transform(targets_by_node)
    return x[x.getnnz(axis=1) > 0]


def dependency_graph(_: Path) -> Any:
    """Of all the packages that apt knows."""
    index = subprocess.check_output(["apt-cache", "dumpavail"], text=True)
    return links(re.findall(r"(?:^|[,|] )([^ ,:]+)", line)
                 for line in re.findall(r"(?m)^Depends: (.*)", index))


def include_graph(root: Path) -> Any:
    return links(re.findall(r'#\s*include\s*[<"]([^>"]+)', header.read_text(errors="replace"))
                 for header in sorted(root.rglob("*.hpp")))


def r_table(loading: str, table: str, root: Path) -> np.ndarray:
    [data] = root.glob("usr/lib/R/site-library/*/data")
    script = (f"invisible({loading}); "
              f"write.table(data.matrix({table}), row.names = FALSE, col.names = FALSE)")
    lines = subprocess.check_output(["Rscript", "-e", script], cwd=data, text=True).splitlines()
    return np.loadtxt(lines)


def lecturer_ratings(root: Path) -> Any:
    student, lecturer, rating = r_table("lazyLoad('Rdata')", "InstEval[c('s', 'd', 'y')]",
                                        root).astype(int).T
    return scipy.sparse.coo_matrix((rating, (student - 1, lecturer - 1)))


def clothes(root: Path) -> np.ndarray:
    [images] = root.rglob("t10k-images-idx3-ubyte.gz")
    return np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16).reshape(-1, 784)


def spectrogram(root: Path) -> np.ndarray:
    """Magnitudes, with a row for each frame."""
    sound = np.concatenate([scipy.io.wavfile.read(clip)[1] for clip in sorted(root.rglob("*.wav"))])
    return np.abs(scipy.signal.stft(sound, nperseg=1024)[2]).T


def fortunes(root: Path) -> Any:
    files = sorted(root.glob("usr/share/games/fortunes/*.dat"))
    texts = (file.with_suffix("").read_text(errors="replace") for file in files)
    return corpora.word_counter().fit_transform("\n%\n".join(texts).split("\n%\n"))


def computing_terms(root: Path) -> Any:
    book = corpora.read_gzip(root / "usr/share/dictd/foldoc.dict.dz")
    return corpora.word_counter().fit_transform(re.split(r"\n{2}(?=\S)", book))


SOURCES: dict[str, tuple[str | None, Callable[[Path], Any]]] = {
    "depends": (None, dependency_graph),
    "lecturers": ("r-cran-lme4", lecturer_ratings),
    "satellite": ("r-cran-mlbench", partial(r_table, "load('Satellite.rda')", "Satellite[1:36]")),
    "spectra": ("r-cran-pls", partial(r_table, "lazyLoad('Rdata')", "unclass(mayonnaise$NIR)")),
    "clothes": ("dataset-fashion-mnist", clothes),
    "fortunes": ("fortunes", fortunes),
    "includes": ("libboost1.74-dev", include_graph),
    "speech": ("alsa-utils", spectrogram),
    "foldoc": ("dict-foldoc", computing_terms),
}


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=list(SOURCES))
    arguments = parser.parse_args()
    arguments.corpora.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        downloads = Path(folder)
        for name in arguments.only:
            package, matrix_in = SOURCES[name]
            root = corpora.contents_of(package, downloads) if package else downloads
            x = scipy.sparse.csr_matrix(matrix_in(root), dtype=np.float32)
            scipy.sparse.save_npz(arguments.corpora / name, x, compressed=False)
            print(f"{name}: {x.shape[0]} × {x.shape[1]}, {x.nnz} non-zeros", flush=True)


if __name__ == "__main__":
    main()
