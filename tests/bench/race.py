"""The race: the time to reach 99% of the best known quality, from the matrix in memory.

Quality is the explained share, 1 - |X - WH|^2 / |X|^2. Every solver has all the cores, and parnmf
runs on its defaults. A peer tries each of its settings on the first seed, and runs the other
seeds with its best one unless another peer was far faster. Times are medians over the seeds.
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np

import common
import peers
from peers import Peer, Problem

# The usual k of each corpus, and the highest quality that any solver has reached there.
BEST_KNOWN = {"wordnet": (20, 0.03890), "kdocs": (32, 0.18353), "gcide": (64, 0.06328),
              "ksource": (64, 0.14723)}
GOAL = 0.99
FAR_BEHIND = 1.5  # times the fastest peer so far
THREADS, RANKS = "parnmf", f"parnmf, {common.CORES} ranks"


@dataclass
class Curve:
    """One run. `finish` is the time at which it met the goal."""
    seconds: list[float] = field(default_factory=list)
    quality: list[float] = field(default_factory=list)
    finish: float = math.inf


@dataclass
class Entry:
    name: str
    setting: str
    curves: list[Curve]

    @property
    def median(self) -> Curve:
        ordered = sorted(self.curves, key=lambda curve: (curve.finish, -max(curve.quality)))
        return ordered[len(ordered) // 2]


@dataclass
class Race:
    title: str
    best: float
    own: list[Entry]
    peers: list[Entry]

    def lead(self, entry: Entry) -> float:
        """Over the fastest peer; a lower bound if no peer met the goal."""
        curves = [peer.median for peer in self.peers]
        fastest = min((curve.finish for curve in curves), default=math.nan)
        if math.isinf(fastest):
            fastest = min(curve.seconds[-1] for curve in curves)
        return fastest / entry.median.finish


def fit(problem: Problem, *options: object, ranks: int = 1) -> tuple[common.Run, Curve]:
    """The curve's last quality is recomputed from the factors."""
    path = problem.scratch / "model.h5"
    path.unlink(missing_ok=True)
    run = common.parnmf("fit", problem.path, "-k", problem.k, "-o", path, *options, ranks=ranks)
    with h5py.File(path) as model:
        quality = 1 - 2 * model["history/loss"][:] / problem.squared_norm
        quality[-1] = problem.quality(model["W"][:], model["H"][:])
        return run, Curve(list(model["history/seconds"]), list(quality))


def confirm_finish(problem: Problem, seed: int, ranks: int, curve: Curve, goal: float) -> None:
    """The history only says where to look: a fit cut off there must meet the goal."""
    for index in np.flatnonzero(np.array(curve.quality) >= goal):
        _, cut_off = fit(problem, "--seed", seed, "--max-iter", index + 1, ranks=ranks)
        if cut_off.quality[-1] >= goal:
            curve.finish = curve.seconds[index]
            return


class RunOver(Exception):
    pass


def run_peer(runner: peers.Runner, problem: Problem, seed: int, goal: float, limit: float) -> Curve:
    curve = Curve()

    def report(seconds: float, quality: float) -> None:
        curve.seconds.append(seconds)
        curve.quality.append(quality)
        if quality >= goal:
            curve.finish = seconds
        if quality >= goal or seconds > limit:
            raise RunOver

    with suppress(RunOver):
        runner(problem, seed, report)
    return curve


def race_peers(field_of_peers: list[Peer], problem: Problem, seeds: int, goal: float,
               limit: float) -> list[Entry]:
    entries, fastest = [], math.inf
    for peer in field_of_peers:
        trials, cut_off = [], min(limit, FAR_BEHIND * fastest)
        for setting, runner in peer.variants.items():
            trials.append(Entry(peer.name, setting, [run_peer(runner, problem, 0, goal, cut_off)]))
            cut_off = min(cut_off, trials[-1].median.finish)
        entries.append(min(trials, key=lambda t: (t.median.finish, -max(t.median.quality))))
        fastest = min(fastest, entries[-1].median.finish)
    cut_off = min(limit, 2 * FAR_BEHIND * fastest)
    for peer, entry in zip(field_of_peers, entries):
        if entry.median.finish < FAR_BEHIND * fastest:
            entry.curves += [run_peer(peer.variants[entry.setting], problem, seed, goal, cut_off)
                             for seed in range(1, seeds)]
    return entries


def best_of_many(problem: Problem, entries: list[Entry]) -> float:
    """Where no best quality is known: of those runs, one from the SVD, and ten from random."""
    starts = [("nndsvd", 0), *(("random", seed) for seed in range(10))]
    curves = [fit(problem, "--init", init, "--seed", seed, "--tol", 1e-5)[1]
              for init, seed in starts]
    curves += [curve for entry in entries for curve in entry.curves]
    return max(curve.quality[-1] for curve in curves)


def run_race(name: str, problem: Problem, arguments: argparse.Namespace) -> Race:
    layouts = {THREADS: 1, RANKS: common.CORES}
    own = [Entry(label, "defaults", [fit(problem, "--seed", seed, ranks=ranks)[1]
                                     for seed in range(arguments.seeds)])
           for label, ranks in layouts.items()]
    usual_k, best = BEST_KNOWN.get(name, (0, 0.0))
    if problem.k != usual_k:
        best = best_of_many(problem, own)
    for entry in own:
        for seed, curve in enumerate(entry.curves):
            confirm_finish(problem, seed, layouts[entry.name], curve, GOAL * best)
    rivals = race_peers(chosen_peers(arguments), problem, arguments.peer_seeds or arguments.seeds,
                        GOAL * best, arguments.limit)
    return Race(f"{name}, k={problem.k}", best, own, rivals)


def chosen_peers(arguments: argparse.Namespace) -> list[Peer]:
    return [*([] if arguments.no_sklearn else [peers.scikit_learn()]),
            *([peers.rcppml(arguments.rcppml)] if arguments.rcppml else []),
            *([peers.planc(arguments.planc)] if arguments.planc else [])]


def describe_finish(curve: Curve, best: float) -> str:
    if math.isinf(curve.finish):
        return f"> {curve.seconds[-1]:.3g} (at {max(curve.quality) / best:.1%})"
    return f"{curve.finish:.3g} ({curve.seconds.index(curve.finish) + 1})"


def print_race(race: Race) -> None:
    common.print_table([race.title, "setting", "seeds", "seconds (iterations)", "each seed"],
                       [[entry.name, entry.setting, len(entry.curves),
                         describe_finish(entry.median, race.best),
                         " ".join(f"{curve.finish:.3g}" for curve in entry.curves)]
                        for entry in race.own + race.peers])


def print_summary(races: list[Race]) -> None:
    rows, leads = [], np.array([[race.lead(entry) for entry in race.own] for race in races])
    for race, lead in zip(races, leads):
        curves = race.own[0].curves
        quality = statistics.median(curve.quality[-1] for curve in curves) / race.best
        seconds = statistics.median(curve.seconds[-1] for curve in curves)
        iterations = statistics.median(len(curve.seconds) for curve in curves)
        rows.append([race.title, *lead, f"{quality:.2%}", f"{seconds:.3g} ({iterations:g})"])
    common.print_table(["corpus", "lead over the fastest peer", f"as {common.CORES} ranks",
                        "quality at the default stop", "seconds (iterations) to it"],
                       [*rows, ["geometric mean", *leads.prod(axis=0) ** (1 / len(races)), "", ""]])


def whole_process(name: str, problem: Problem) -> list[object]:
    runs = sorted((fit(problem) for _ in range(3)), key=lambda pair: pair[0].seconds)
    run, curve = runs[1]
    path = problem.scratch / "model.npz"
    job = [sys.executable, peers.__file__, problem.path, str(problem.k), path]
    seconds = common.seconds_of(lambda: subprocess.run(job, check=True))
    with np.load(path) as model:
        quality = problem.quality(model["W"], model["H"])
    return [f"{name}, k={problem.k}", run.seconds, f"{curve.quality[-1]:.5f}", seconds,
            f"{quality:.5f}", seconds / run.seconds]


def plot(races: list[Race], path: Path) -> None:
    from matplotlib.figure import Figure  # only --plot needs it

    figure = Figure(figsize=(3.2 * len(races), 3.4), layout="constrained")
    panels = figure.subplots(1, len(races), sharey=True, squeeze=False)[0]
    for panel, race in zip(panels, races):
        for entry in [race.own[0], *race.peers]:
            curve = entry.median
            panel.plot(curve.seconds, 100 * np.array(curve.quality) / race.best, label=entry.name,
                       linewidth=2.5 if entry.name == THREADS else 1.5)
        panel.axhline(100 * GOAL, color="gray", linestyle=":", linewidth=1)
        panel.set(title=race.title, xscale="log", xlabel="seconds", ylim=(90, 100.5))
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
    add("--seeds", type=int, default=5)
    add("--peer-seeds", type=int, help="fewer seeds for the peers, who take most of the time")
    add("--limit", type=float, default=90, metavar="SECONDS", help="for one run of a peer")
    add("--no-sklearn", action="store_true")
    add("--rcppml", type=Path, metavar="FOLDER", help="the R library that holds RcppML 1.0")
    add("--planc", type=Path, metavar="PROGRAM", help="PLANC's sparse_distnmf")
    add("--plot", type=Path, metavar="FILE", help="draw quality against time")
    add("--whole-process", action="store_true",
        help="instead, time the job from .mtx to model with default options, beside scikit-learn")
    arguments = parser.parse_args()
    if not arguments.k and not set(arguments.only) <= set(BEST_KNOWN):
        parser.error("a corpus of your own needs -k")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    races, jobs = [], []
    cases = [(name, k) for name in arguments.only for k in arguments.k or [BEST_KNOWN[name][0]]]
    for name, k in cases:
        with tempfile.TemporaryDirectory() as scratch:
            problem = Problem(arguments.corpora / f"{name}.tfidf.mtx", k, Path(scratch))
            if arguments.whole_process:
                jobs.append(whole_process(name, problem))
            else:
                races.append(run_race(name, problem, arguments))
                print_race(races[-1])
    if jobs:
        common.print_table(["corpus", "parnmf seconds", "quality", "scikit-learn seconds",
                            "quality", "ratio"], jobs)
    if races:
        print_summary(races)
    if races and arguments.plot:
        plot(races, arguments.plot)


if __name__ == "__main__":
    main()
