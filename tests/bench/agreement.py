"""Whether a sweep's advice on k is the same for unrelated seeds, and when the range grows."""

import argparse
import shlex
import tempfile
from pathlib import Path

from common import parnmf, print_table


def advice(result: dict) -> str:
    if not result["suggested_range"]:
        return "none"
    least, greatest = result["suggested_range"]
    return f"{result['suggested_k'] or 'no star'}, {least} to {greatest}, by {result['basis']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrix", type=Path)
    parser.add_argument("ks", help="as sweep takes them")
    parser.add_argument("more_ks", help="the longer list that each sweep is then extended to")
    parser.add_argument("--options", default="", help="for sweep, as one word")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    rows = []
    for seed in range(0, 1000 * args.seeds, 1000):
        with tempfile.TemporaryDirectory() as folder:
            words = [args.matrix, *shlex.split(args.options), "--seed", seed,
                     "-o", Path(folder) / "sweep.h5"]
            rows.append([seed, *(advice(parnmf("sweep", *words, "-k", ks).result)
                                 for ks in (args.ks, args.more_ks))])
    print_table(["seed", f"k = {args.ks}", f"k = {args.more_ks}"], rows)


if __name__ == "__main__":
    main()
