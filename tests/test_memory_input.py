"""Matrices and texts that a caller gives in memory; the checks are in programs/check_input.c."""

import numpy as np
import pytest

from harness import BUILD, run


def make_comma_locale(folder):
    """From scratch, since a machine may have no locales installed."""
    codes = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))
    (folder / "map").write_text("<code_set_name> ANSI_X3.4-1968\n<escape_char> /\n"
                                f"CHARMAP\n{codes}END CHARMAP\n")
    (folder / "source").write_text('LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep ""\n'
                                   "grouping -1\nEND LC_NUMERIC\n")
    run("-c", "-f", folder / "map", "-i", folder / "source", folder / "comma", program="localedef",
        status=None)  # it warns of the categories that are left out


@pytest.mark.parametrize("ranks, limit", [(1, 1 << 30), (2, 1 << 30), (3, 999)])
def test_inputs_in_memory(tmp_path, ranks, limit):
    random = np.random.default_rng(ranks)
    words = ["the", "Ärger", "42", *(f"word{i}" for i in range(300))]
    lines = (" ".join(random.choice(words, random.integers(0, 30))) for _ in range(900))
    (tmp_path / "texts.txt").write_text("".join(f"{line}\n" for line in lines))
    (tmp_path / "long.svm").write_text(f"0 0:1.5{'0' * 30}\n" * 100_000)
    make_comma_locale(tmp_path)
    run(tmp_path / "texts.txt", tmp_path / "long.svm", program=BUILD / "tests" / "check_input",
        ranks=ranks, env={"PARNMF_TRANSFER_LIMIT": limit, "LOCPATH": tmp_path,
                          "OMP_DYNAMIC": "false"})  # or a busy machine would run one thread
