"""What both races share: the time that parnmf and each peer take to reach a given loss.

Times are from the matrix in memory, on all the cores, and are medians over seeds. parnmf runs on
its defaults. A peer runs at its best setting, which is found once, on one thread and by CPU time,
so that a busy machine can do it. A peer that has fallen behind another is stopped, and its time
is given as a bound.
"""

import argparse
import math
import statistics
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import h5py

import common
import peers
from peers import Peer, Runner
from problems import Problem

GOAL = 0.99
SHORT_RUN = 0.5  # seconds: no peer is stopped sooner
CHEAP_RUN = 1.5  # seconds: a peer that needs longer gets no further seeds


@dataclass
class Scale:
    """Places a loss between that of a trivial model, at 0, and the best known, at 1."""
    trivial: float
    best: float

    def share(self, loss: float) -> float:
        return (self.trivial - loss) / (self.trivial - self.best)

    def loss(self, share: float) -> float:
        return self.trivial - share * (self.trivial - self.best)


@dataclass
class Curve:
    """One run: the time and the loss after each iteration."""
    seconds: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def iterations_to(self, goal: float) -> int | None:
        return next((i + 1 for i, loss in enumerate(self.losses) if loss <= goal), None)

    def seconds_to(self, goal: float) -> float:
        iterations = self.iterations_to(goal)
        return self.seconds[iterations - 1] if iterations else math.inf

    def rank(self, goal: float) -> tuple[float, float]:
        """Sorts runs by their time to the goal, and those that missed it by how near they came."""
        return self.seconds_to(goal), min(self.losses)

    def describe(self, scale: Scale) -> str:
        goal = scale.loss(GOAL)
        if iterations := self.iterations_to(goal):
            return f"{self.seconds_to(goal):.3g} ({iterations})"
        return f"> {self.seconds[-1]:.3g} (at {scale.share(min(self.losses)):.1%})"


@dataclass
class Entry:
    """One solver's runs, by seed."""
    name: str
    setting: str
    curves: list[Curve]

    def median(self, goal: float) -> Curve:
        return sorted(self.curves, key=lambda curve: curve.rank(goal))[len(self.curves) // 2]

    def at_stop(self) -> tuple[float, float, float]:
        """The median loss, seconds and iterations at the end of a run."""
        ends = [(curve.losses[-1], curve.seconds[-1], len(curve.losses)) for curve in self.curves]
        loss, seconds, iterations = map(statistics.median, zip(*ends))
        return loss, seconds, iterations


@dataclass
class Program:
    """A parnmf, and how it is run."""
    name: str
    path: Path = common.PARNMF
    options: Sequence[str] = ()
    ranks: int = 1

    def fit(self, problem: Problem, *options: object) -> Curve:
        """The curve ends with the whole fit's time and with numpy's loss of the stored factors."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.h5"
            run = common.parnmf("fit", problem.path, "-k", problem.k, "--loss", problem.loss,
                                "-o", path, *self.options, *options, ranks=self.ranks,
                                program=self.path)
            with h5py.File(path) as model:
                curve = Curve(model["history/seconds"][:].tolist(),
                              model["history/loss"][:].tolist())
                curve.losses[-1] = problem.loss_of(model["W"][:], model["H"][:])
        seconds = run.result["seconds"]
        curve.seconds[-1] = seconds["total"] - seconds["read"] - seconds["write"]
        return curve

    def confirm(self, problem: Problem, entry: Entry, goal: float) -> None:
        """The history only says where to look: a fit that is cut off there must meet the goal."""
        for seed, curve in enumerate(entry.curves):
            while (iterations := curve.iterations_to(goal)) and iterations < len(curve.losses):
                loss = self.fit(problem, "--seed", seed, "--max-iter", iterations).losses[-1]
                if loss <= goal:
                    break
                curve.losses[iterations - 1] = loss

    def plain_fit(self, problem: Problem, init: str, seed: int, *options: object) -> float:
        """The loss without the search for a better optimum, which release 0.1 does not have."""
        no_search = ["--refine", 0] if "--refine" in common.help_of(self.path, "fit") else []
        return self.fit(problem, "--init", init, "--seed", seed, *no_search, *options).losses[-1]


class RunOver(Exception):
    pass


def run_peer(runner: Runner, seed: int, goal: float, limit: float, known: Sequence[float],
             threads: int, by_cpu_time: bool = False) -> Curve:
    """`known` are an earlier run's losses. Until they meet the goal, none is computed again."""
    curve = Curve()

    def report(seconds: float, compute_loss: Callable[[], float]) -> None:
        done = len(curve.losses)
        curve.seconds.append(seconds)
        curve.losses.append(known[done] if done < len(known) and known[done] > goal
                            else compute_loss())
        if curve.losses[-1] <= goal or seconds > limit:
            raise RunOver

    with suppress(RunOver):
        runner(peers.Run(seed, report, threads, by_cpu_time))
    return curve


def lead(own: Entry, rivals: Sequence[Entry], goal: float) -> float:
    """Over the fastest peer. It is 0 if parnmf missed the goal."""
    return fastest_peer(rivals, goal)[0] / own.median(goal).seconds_to(goal)


def fastest_peer(rivals: Sequence[Entry], goal: float) -> tuple[float, bool]:
    """Its seconds, and whether it met the goal. If none did, they are a lower bound."""
    curves = [rival.median(goal) for rival in rivals]
    seconds = min(curve.seconds_to(goal) for curve in curves)
    if math.isinf(seconds):
        return min(curve.seconds[-1] for curve in curves), False
    return seconds, True


def describe_lead(own: Entry, rivals: Sequence[Entry], goal: float) -> str:
    ratio = lead(own, rivals, goal)
    return f"{'' if fastest_peer(rivals, goal)[1] else '> '}{ratio:.3g}×" if ratio else "none"


def geometric_mean(values: Sequence[float]) -> float:
    return math.prod(values) ** (1 / len(values))


@dataclass
class Race:
    """The runs on one problem, as the command line asks for them."""
    problem: Problem
    arguments: argparse.Namespace

    def timed(self, key: str, run: Callable[[], Curve]) -> Curve:
        """Under `--record NAME`, a run is made only once."""
        if not self.arguments.record:
            return run()
        return Curve(**self.problem.cache.get_or_compute(f"record {self.arguments.record} {key}",
                                                         lambda: asdict(run())))

    def run_programs(self, programs: Sequence[Program]) -> list[Entry]:
        """They take turns, so that a slow spell of the machine falls on all of them."""
        entries = [Entry(program.name, "defaults", []) for program in programs]
        for seed in range(self.arguments.seeds):
            for program, entry in zip(programs, entries):
                key = f"{program.name} {program.path.stat().st_mtime_ns} {seed}"
                fit = partial(program.fit, self.problem, "--seed", seed)
                entry.curves.append(self.timed(key, fit))
        return entries

    def over_seeds(self, run: Callable[[int], Curve], goal: float) -> list[Curve]:
        first = run(0)
        cheap = first.seconds_to(goal) < CHEAP_RUN
        return [first, *map(run, range(1, self.arguments.peer_seeds if cheap else 1))]

    def trial(self, peer: Peer, setting: str, goal: float, limit: float, seed: int) -> Curve:
        """A run by CPU time. An earlier one serves if it went far enough."""
        key = f"trial {peer.name} {setting} {seed}"
        curve = Curve(**self.problem.cache.get(key, {}))
        if not (curve.iterations_to(goal) or max(curve.seconds, default=0) > limit
                or len(curve.losses) >= peers.MANY_ITERATIONS):
            curve = run_peer(peer.settings(self.problem)[setting], seed, goal, limit,
                             curve.losses, threads=1, by_cpu_time=True)
            self.problem.cache.put(key, asdict(curve))
        return curve

    def tune(self, field_of_peers: Sequence[Peer], goal: float) -> list[tuple[Peer, Entry]]:
        """Each peer with the trials of its best setting, the most promising peer first."""
        def rank(entry: Entry) -> tuple[float, float]:
            return entry.median(goal).rank(goal)

        tuned, untried, fastest = [], [], math.inf
        for peer in field_of_peers:
            settings, trials = list(peer.settings(self.problem)), []
            if len(settings) == 1:
                untried.append((peer, Entry(peer.name, settings[0], [])))
            elif settings:
                # With all the cores, a peer might make up a factor of CORES.
                limit = min(self.arguments.limit, common.CORES * fastest)
                for setting in settings:
                    run = partial(self.trial, peer, setting, goal, max(limit, SHORT_RUN))
                    trials.append(Entry(peer.name, setting, self.over_seeds(run, goal)))
                    limit = min(limit, rank(trials[-1])[0])
                tuned.append((peer, min(trials, key=rank)))
                fastest = min(fastest, limit)
        return sorted(tuned, key=lambda pair: rank(pair[1])) + untried

    def prepare(self, scale: Scale) -> None:
        tuned = self.tune(chosen_peers(self.arguments), scale.loss(GOAL))
        print_entries(f"{self.problem.title}, by CPU time",
                      [trials for _, trials in tuned if trials.curves], scale)

    def time_peer(self, peer: Peer, trials: Entry, goal: float, limit: float,
                  threads: int) -> Entry:
        setting = trials.setting + (", one thread" if threads == 1 else "")
        runner = peer.settings(self.problem)[trials.setting]

        def run(seed: int) -> Curve:
            known = trials.curves[seed].losses if seed < len(trials.curves) else []
            return self.timed(f"{peer.name} {setting} {seed} {goal:.7g}",
                              partial(run_peer, runner, seed, goal, max(limit, SHORT_RUN), known,
                                      threads))

        return Entry(peer.name, setting, self.over_seeds(run, goal))

    def run_peers(self, goal: float) -> list[Entry]:
        def seconds(entry: Entry) -> float:
            return entry.median(goal).seconds_to(goal) if entry.curves else math.inf

        entries, limit = [], self.arguments.limit
        for peer, trials in self.tune(chosen_peers(self.arguments), goal):
            entry = self.time_peer(peer, trials, goal, limit, common.CORES)
            if seconds(trials) < min(seconds(entry), CHEAP_RUN):  # threads can slow a small fit
                entry = min(entry, self.time_peer(peer, trials, goal, limit, 1), key=seconds)
            entries.append(entry)
            limit = min(limit, seconds(entry))
        return entries


def print_entries(title: str, entries: Sequence[Entry], scale: Scale) -> None:
    goal = scale.loss(GOAL)
    common.print_table([title, "setting", "seconds (iterations) to 99%", "each seed"],
                       [[entry.name, entry.setting, entry.median(goal).describe(scale),
                         " ".join(f"{curve.seconds_to(goal):.3g}" for curve in entry.curves)]
                        for entry in entries])


def peer_names(rivals_by_problem: Sequence[Sequence[Entry]]) -> list[str]:
    return sorted({rival.name for rivals in rivals_by_problem for rival in rivals}, reverse=True)


def finish_times(names: Sequence[str], entries: Sequence[Entry], scale: Scale) -> list[str]:
    """A table's cells for these solvers. One that did not run has an empty cell."""
    cells = {entry.name: entry.median(scale.loss(GOAL)).describe(scale) for entry in entries}
    return [cells.get(name, "") for name in names]


def chosen_peers(arguments: argparse.Namespace) -> list[Peer]:
    return [peers.SCIKIT_LEARN,
            *([peers.rcppml(arguments.rcppml)] if arguments.rcppml else []),
            *([peers.planc(arguments.planc)] if arguments.planc else [])]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeds", type=int, default=5, metavar="N", help="for parnmf (default: 5)")
    add("--peer-seeds", type=int, default=3, metavar="N",
        help=f"for a peer that takes under {CHEAP_RUN} s; a slower one has one (default: 3)")
    add("--limit", type=float, default=20, metavar="SECONDS",
        help="for one run of a peer (default: 20)")
    add("--rcppml", type=Path, metavar="FOLDER", help="the R library that holds RcppML 1.0")
    add("--planc", type=Path, metavar="FOLDER",
        help="holds PLANC's sparse_distnmf and dense_distnmf")
    add("--prepare", action="store_true",
        help="only do the peers' untimed work, which a busy machine can do")
    add("--record", metavar="NAME",
        help="keep each timed run under this name; the same command then resumes")
    add("--scratch", type=Path, default=Path(tempfile.gettempdir()) / "parnmf-bench",
        metavar="FOLDER", help="for prepared matrices and results (default: %(default)s)")
