"""Reading the text formats of matrices, beside the usual Python reader of each.

parnmf's time is the reading phase of a fit, checks included. Every reader ends with a CSR matrix.
"""

import gzip
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import common
from containers import Case, compare


def read_mtx(path: Path) -> object:
    return scipy.io.mmread(path).tocsr()


def read_10x(folder: Path) -> object:
    """The steps of scanpy.read_10x_mtx."""
    return (scipy.io.mmread(folder / "matrix.mtx.gz").T.tocsr(),
            pd.read_csv(folder / "features.tsv", sep="\t", header=None),
            pd.read_csv(folder / "barcodes.tsv", header=None))


def read_triplets(path: Path, **dialect: object) -> object:
    frame = pd.read_csv(path, keep_default_na=False, **dialect)
    rows, columns, values = (frame[name] for name in frame)
    if not pd.api.types.is_integer_dtype(columns):
        rows, columns = (pd.factorize(keys, sort=True)[0] for keys in (rows, columns))
    return sp.csr_matrix((values, (rows, columns)))


def read_table(path: Path) -> object:
    return sp.csr_matrix(pd.read_csv(path, index_col=0).values)


def cases(corpora: Path, folder: Path) -> Iterator[Case]:
    yield Case("Matrix Market, ksource TF-IDF", corpora / "ksource.tfidf.mtx", read_mtx)
    yield Case("Matrix Market, ksource counts", corpora / "ksource.mtx", read_mtx)
    x = scipy.io.mmread(corpora / "gcide.mtx").tocsr()
    terms = np.array((corpora / "gcide.vocab.txt").read_text().split(), dtype=object)
    entries = x.tocoo()

    scipy.io.mmwrite(folder / "x.mtx", x.tocsc() / 7)
    yield Case("Matrix Market, by column, 17 digits", folder / "x.mtx", read_mtx)
    with gzip.open(folder / "matrix.mtx.gz", "wb", compresslevel=4) as packed:
        scipy.io.mmwrite(packed, x.T)
    (folder / "features.tsv").write_text("".join(f"id{t}\t{t}\tGene Expression\n" for t in terms))
    (folder / "barcodes.tsv").write_text("".join(f"cell{i}\n" for i in range(x.shape[0])))
    yield Case("10x folder", folder, read_10x)
    dump_svmlight_file(x, np.zeros(x.shape[0]), str(folder / "x.svm"))
    yield Case("svmlight", folder / "x.svm", load_svmlight_file)

    path = folder / "x.csv"
    frame = pd.DataFrame({"row": entries.row + 1, "col": entries.col + 1, "value": entries.data})
    body = frame.to_csv(sep=" ", header=False, index=False)
    (folder / "x.uci").write_text(f"{x.shape[0]}\n{x.shape[1]}\n{x.nnz}\n{body}")
    yield Case("UCI", folder / "x.uci", partial(read_triplets, sep=" ", skiprows=3, header=None))
    frame.assign(row=entries.row, col=entries.col).to_csv(path, index=False)
    yield Case("CSV, numbered triplets", path, read_triplets)
    frame.assign(col=terms[entries.col]).to_csv(path, index=False)
    yield Case("CSV, named triplets", path, read_triplets)
    commonest = np.argsort(-x.getnnz(axis=0))[:500]
    pd.DataFrame(x[:20_000, commonest].toarray(), columns=terms[commonest]).to_csv(path)
    yield Case("CSV, table", path, read_table)


def main() -> None:
    arguments = common.argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = list(map(compare, cases(arguments.corpora, Path(folder))))
    common.print_table(["format", "Python, s", "threads, s", "ratio", "ranks, s", "ratio"], rows)


if __name__ == "__main__":
    main()
