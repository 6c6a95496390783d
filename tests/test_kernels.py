"""The kernels of every instruction set and precision, by programs/check_kernels.c."""

from harness import BUILD, run


def test_kernels_match_plain_loops():
    checked = run(program=BUILD / "tests" / "check_kernels").stdout.split()
    assert {"portable", "emulated256", "emulated512"} <= set(checked)
