"""Builds the benchmark corpora from the text in Debian packages, without installing them.

Each NAME becomes NAME.mtx (word counts), NAME.tfidf.mtx and NAME.vocab.txt.
"""

import gzip
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import scipy.io
from sklearn.feature_extraction import text as features

import common


def definitions(root: Path) -> Iterator[str]:
    for part_of_speech in ("adj", "adv", "noun", "verb"):
        data = (root / f"usr/share/wordnet/data.{part_of_speech}").read_text(errors="replace")
        yield from re.findall(r"^[^|\n]*\|(.*)", data, re.MULTILINE)


def read_gzip(path: Path) -> str:
    return gzip.decompress(path.read_bytes()).decode(errors="replace")


def dictionary_entries(root: Path) -> list[str]:
    book = read_gzip(root / "usr/share/dictd/gcide.dict.dz")
    without_notes = re.sub(r"\[.*?\]", " ", book, flags=re.DOTALL)
    return re.split(r"\n{2}(?=\S)", without_notes)


def linux_files(wanted: Callable[[str], bool], root: Path) -> Iterator[str]:
    [tarball] = root.glob("usr/src/linux-source-*.tar.xz")
    with tarfile.open(tarball, "r|xz") as tree:
        for entry in tree:
            if entry.isfile() and wanted(entry.name) and entry.size < 2**20:
                yield str(tree.extractfile(entry).read(), errors="replace")


def is_english_page(path: str) -> bool:
    return ("/Documentation/" in path and "/Documentation/translations" not in path
            and path.endswith((".rst", ".txt", ".yaml")))


def is_c_file(path: str) -> bool:
    return path.endswith((".c", ".h"))


def perl_paragraphs(root: Path) -> Iterator[str]:
    for page in sorted(root.rglob("*.pod")):
        yield from page.read_text(errors="replace").split("\n\n")


def manual_pages(root: Path) -> Iterator[str]:
    for page in sorted(root.glob("usr/share/man/*/*.gz")):
        if not page.is_symlink():
            yield re.sub(r"(?m)^\.\S+|\\f.", " ", read_gzip(page))


def linux_paragraphs(root: Path) -> Iterator[str]:
    """Sorted by subject, since the folders are."""
    for page in sorted(root.rglob("*.rst.txt")):
        if "translations" not in page.parts:
            yield from page.read_text(errors="replace").split("\n\n")


def translations(root: Path) -> list[str]:
    return read_gzip(root / "usr/share/dictd/freedict-deu-eng.dict.dz").split("\n\n")


SOURCES: dict[str, tuple[str, Callable[[Path], Iterable[str]]]] = {
    "wordnet": ("wordnet-base", definitions),
    "kdocs": ("linux-source-6.1", partial(linux_files, is_english_page)),
    "gcide": ("dict-gcide", dictionary_entries),
    "ksource": ("linux-source-6.1", partial(linux_files, is_c_file)),
    # The default start was not designed on these.
    "manpages": ("manpages-dev", manual_pages),
    "perldoc": ("perl-doc", perl_paragraphs),
    "freedict": ("dict-freedict-deu-eng", translations),
    "kparagraphs": ("linux-doc-6.1", linux_paragraphs),
}


def contents_of(package: str, downloads: Path) -> Path:
    root = downloads / package
    if not root.exists():
        subprocess.run(["apt-get", "-qq", "download", package], cwd=downloads, check=True)
        [deb] = downloads.glob(f"{package}_*.deb")
        subprocess.run(["dpkg-deb", "--extract", deb, root], check=True)
    return root


def word_counter() -> features.CountVectorizer:
    """Words are two or more letters and digits, in three documents at least, and no stop words."""
    return features.CountVectorizer(min_df=3, stop_words="english", token_pattern="[a-z][a-z0-9]+")


def save(documents: Iterable[str], stem: Path) -> None:
    counter = word_counter()
    x = counter.fit_transform(documents)
    weighted = features.TfidfTransformer().fit_transform(x)
    scipy.io.mmwrite(f"{stem}.mtx", x)
    scipy.io.mmwrite(f"{stem}.tfidf.mtx", weighted, precision=8)
    with open(f"{stem}.vocab.txt", "w") as vocabulary:
        print(*counter.get_feature_names_out(), sep="\n", file=vocabulary)
    print(f"{stem.name}: {x.shape[0]} documents, {x.shape[1]} terms, {x.nnz} non-zeros")


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=list(SOURCES))
    arguments = parser.parse_args()
    arguments.corpora.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as downloads:
        for name in arguments.only:
            package, documents_in = SOURCES[name]
            save(documents_in(contents_of(package, Path(downloads))), arguments.corpora / name)


if __name__ == "__main__":
    main()
