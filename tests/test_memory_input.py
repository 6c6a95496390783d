"""Matrices and texts that a caller gives in memory; the checks are in programs/check_input.c."""

import numpy as np
import pytest

from harness import BUILD, run


@pytest.mark.parametrize("ranks, limit", [(1, 1 << 30), (2, 1 << 30), (3, 999)])
def test_inputs_in_memory(tmp_path, ranks, limit):
    random = np.random.default_rng(ranks)
    words = ["the", "Ärger", "42", *(f"word{i}" for i in range(300))]
    lines = (" ".join(random.choice(words, random.integers(0, 30))) for _ in range(900))
    (tmp_path / "texts.txt").write_text("".join(f"{line}\n" for line in lines))
    run(tmp_path / "texts.txt", ranks=ranks, program=BUILD / "tests" / "check_input",
        env={"PARNMF_TRANSFER_LIMIT": limit})
