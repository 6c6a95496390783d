"""The race on text: the time to 99% of the best known quality, beside the peers.

Quality is the explained share, 1 - |X - WH|^2 / |X|^2, of the TF-IDF matrix. racing.py says how
the solvers are timed.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from threadpoolctl import threadpool_limits

import common
import peers
import racing
from problems import Problem
from racing import GOAL, Entry, Program, Race, Scale

# The usual k of each corpus, and the highest quality that any solver has reached there.
BEST_KNOWN = {"wordnet": (20, 0.03890), "kdocs": (32, 0.18353), "gcide": (64, 0.06328),
              "ksource": (64, 0.14723)}
TARGET_LEAD = 40
THREADS, RANKS = Program("parnmf"), Program(f"as {common.CORES} ranks", ranks=common.CORES)


@dataclass
class Result:
    title: str
    scale: Scale
    own: list[Entry]
    rivals: list[Entry]

    @property
    def goal(self) -> float:
        return self.scale.loss(GOAL)


def best_of_many(problem: Problem) -> float:
    """The least loss of ten default fits, one from the SVD, and ten from random starts."""
    starts = [("nndsvd", 0), *(("random", seed) for seed in range(10))]
    return min(*(THREADS.fit(problem, "--seed", seed).losses[-1] for seed in range(10)),
               *(THREADS.plain_fit(problem, init, seed, "--tol", 1e-5) for init, seed in starts))


def scale_of(problem: Problem) -> Scale:
    usual_k, quality = BEST_KNOWN.get(problem.name.removesuffix(".tfidf"), (0, 0.0))
    if problem.k == usual_k:
        return Scale(problem.zero_loss, problem.zero_loss * (1 - quality))
    return Scale(problem.zero_loss,
                 problem.cache.get_or_compute("best of many", lambda: best_of_many(problem)))


def run_race(race: Race) -> Result:
    result = Result(race.problem.title.replace(".tfidf", ""), scale_of(race.problem),
                    race.run_programs([THREADS, RANKS]), [])
    for program, entry in zip([THREADS, RANKS], result.own):
        program.confirm(race.problem, entry, result.goal)
    result.rivals = race.run_peers(result.goal)
    racing.print_entries(result.title, result.own + result.rivals, result.scale)
    return result


def print_summary(results: list[Result]) -> None:
    names, rows = racing.peer_names([result.rivals for result in results]), []
    for result in results:
        loss, seconds, _ = result.own[0].at_stop()
        rows.append([result.title,
                     *racing.finish_times([THREADS.name, *names], result.own + result.rivals,
                                          result.scale),
                     *(racing.describe_lead(own, result.rivals, result.goal) for own in result.own),
                     f"{result.scale.share(loss):.2%} in {seconds:.2g} s"])
    means = [racing.geometric_mean([racing.lead(result.own[layout], result.rivals, result.goal)
                                    for result in results]) for layout in range(2)]
    rows.append(["geometric mean", "", *[""] * len(names), *(f"{mean:.3g}×" for mean in means), ""])
    common.print_table(["seconds (iterations)", THREADS.name, *names, "lead", RANKS.name,
                        "quality at the default stop"], rows)
    print(f"\nThe target, a lead of {TARGET_LEAD}×, is",
          "met." if means[0] >= TARGET_LEAD else "MISSED.")


def whole_process(problem: Problem) -> list[object]:
    def quality(w: np.ndarray, h: np.ndarray) -> str:
        return f"{1 - problem.loss_of(w, h) / problem.zero_loss:.5f}"

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder) / "model.h5", Path(folder) / "model.npz"

        def fit() -> None:
            ours.unlink(missing_ok=True)
            common.parnmf("fit", problem.source, "-k", problem.k, "-o", ours)

        seconds = common.median_seconds(fit)
        job = [sys.executable, peers.__file__, problem.source, str(problem.k), theirs]
        peer_seconds = common.seconds_of(lambda: subprocess.run(job, check=True))
        with h5py.File(ours) as model, np.load(theirs) as peer:
            return [problem.title, seconds, quality(model["W"][:], model["H"][:]), peer_seconds,
                    quality(peer["W"], peer["H"]), peer_seconds / seconds]


def plot(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure  # only --plot needs it

    figure = Figure(figsize=(3.2 * len(results), 3.4), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for panel, result in zip(panels, results):
        # In one order everywhere, since that decides the colours.
        for entry in [result.own[0], *sorted(result.rivals, key=lambda rival: rival.name)]:
            curve = entry.median(result.goal)
            percent = [100 * result.scale.share(loss) for loss in curve.losses]
            panel.plot(curve.seconds, percent, label=entry.name,
                       linewidth=2.5 if entry.name == THREADS.name else 1.5)
        panel.axhline(100 * GOAL, color="gray", linestyle=":", linewidth=1)
        panel.set(title=result.title, xscale="log", xlabel="seconds", ylim=(90, 100.5))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.tick_params(axis="x", which="minor", labelbottom=False)
    panels[0].set_ylabel("% of the best known quality")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4,
                  frameon=False)
    figure.savefig(path, dpi=100)


def parse_arguments() -> argparse.Namespace:
    parser = common.argument_parser(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=list(BEST_KNOWN), metavar="NAME", help="these corpora")
    add("-k", type=int, nargs="+", help="instead of the usual k")
    add("--plot", type=Path, metavar="FILE", help="draw quality against time")
    add("--whole-process", action="store_true",
        help="instead, time the job from .mtx to model with default options, beside scikit-learn")
    racing.add_arguments(parser)
    arguments = parser.parse_args()
    if not arguments.k and not set(arguments.only) <= set(BEST_KNOWN):
        parser.error("a corpus of your own needs -k")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    threadpool_limits(1)  # numpy's idle threads would spin while parnmf is timed
    problems = (Problem(f"{name}.tfidf", k, "frobenius", [arguments.corpora], arguments.scratch)
                for name in arguments.only for k in arguments.k or [BEST_KNOWN[name][0]])
    if arguments.whole_process:
        common.print_table(["corpus", "parnmf seconds", "quality", "scikit-learn seconds",
                            "quality", "ratio"], [whole_process(problem) for problem in problems])
    elif arguments.prepare:
        for problem in problems:
            Race(problem, arguments).prepare(scale_of(problem))
    else:
        results = [run_race(Race(problem, arguments)) for problem in problems]
        print_summary(results)
        if arguments.plot:
            plot(results, arguments.plot)


if __name__ == "__main__":
    main()
