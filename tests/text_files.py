"""Writing small text inputs, and having them split as large ones are."""

import pytest

from harness import BUILD

needs_libcsv = pytest.mark.skipif("csv_LIBRARY-NOTFOUND" in (BUILD / "CMakeCache.txt").read_text(),
                                  reason="built without libcsv")

SMALL_BLOCKS = {"PARNMF_TRANSFER_LIMIT": 100}  # bytes, so that every rank and thread gets some


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
