"""The race to the best fit: how good a default fit is, what it costs, and how soon it is good.

A model's gain is (L1 - L) / (L1 - L*), where L is its loss, L1 that of the best rank-one model and
L* the best known. Every final loss is numpy's. Figures are medians over the seeds, and times leave
out reading and writing. racing.py says how the solvers are timed.

A case is written NAME:K or NAME:K:kl. NAME.tfidf is the TF-IDF of NAME. --cases also takes a NAME,
`frobenius` or `kl`, for those cases of the main table, and `unseen`, for the cases of unseen.py.
"""

import argparse
import math
import shlex
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

import common
import peers
import racing
import unseen
from problems import Problem
from racing import GOAL, Entry, Program, Race, Scale


@dataclass
class Known:
    """L1, L*, and the gains of the best of ten random starts and of scikit-learn's default."""
    rank_one: float
    best: float
    best_of_ten: float
    sklearn: float | None


TABLE = {
    "pbmc3k.scaled:10": Known(2_645_304, 2_465_302, 1.0000, 0.9999),
    "pbmc3k.scaled:30": Known(2_645_304, 2_368_941, 0.9966, 0.9971),
    "movielens:20": Known(389_996.2, 282_396.6, 1.0000, 1.0000),
    "aml:10": Known(1_929.990, 991.537, 0.9989, 0.9920),
    "faces:40": Known(721_942_830, 150_171_670, 0.9981, None),
    "newsgroups.tfidf:20": Known(9_264.628, 8_959.418, 0.9985, 0.9974),
    "newsgroups.tfidf:100": Known(9_264.628, 8_428.531, 0.9962, None),
    "wordnet.tfidf:20": Known(58_306.23, 56_313.35, 0.9999, 0.9973),
    "gcide.tfidf:64": Known(62_739.12, 58_976.02, 0.9989, None),
    "newsgroups:20:kl": Known(9_954_494, 7_611_525, 0.9905, 0.9450),
    "wordnet:20:kl": Known(5_300_577, 3_902_091, 0.8570, 0.9318),
    "pbmc3k:10:kl": Known(5_991_514, 5_006_116, 0.9977, 0.9777),
}
SAME_GAIN = 0.0001  # the table's gains are rounded to this


@dataclass
class Result:
    title: str
    loss: str
    scale: Scale
    own: list[Entry]  # the first is judged
    best_of_ten: float | None  # this and the next are losses
    sklearn: float | None
    rivals: list[Entry] = field(default_factory=list)

    @property
    def goal(self) -> float:
        return self.scale.loss(GOAL)

    @property
    def gain(self) -> float:
        return self.scale.share(self.own[0].at_stop()[0])

    def shortfall(self, loss: float) -> float:
        return self.scale.share(loss) - self.gain

    def describe(self, loss: float | None) -> str:
        return "" if loss is None else f"{self.scale.share(loss):.2%}"


def parse_case(case: str) -> tuple[str, int, str]:
    name, k, loss = [*case.split(":"), "frobenius"][:3]
    return name, int(k), loss


def chosen_cases(words: Sequence[str]) -> Iterator[str]:
    for word in words:
        in_table = [case for case in TABLE if word in parse_case(case)]
        cases = unseen.CASES if word == "unseen" else [word] if ":" in word else in_table
        if not cases:
            raise SystemExit(f"{word} is not in the table: write a case as NAME:K or NAME:K:kl")
        yield from cases


def known_figures(case: str, problem: Problem) -> Known | None:
    """A corpus from other versions of its packages is another matrix, as its L1 shows."""
    known = TABLE.get(case)
    if known and not math.isclose(known.rank_one, problem.rank_one_loss(), rel_tol=1e-6):
        print(f"{problem.title}: L1 is {problem.rank_one_loss():.8g}, not {known.rank_one}, so "
              "the table's figures are not used")
        return None
    return known


def reference_losses(problem: Problem, known: Known | None, program: Program,
                     compute: bool) -> list[float | None]:
    """Of the best of ten plain random starts, and of scikit-learn's default."""
    def find(key: str, gain: float | None, run: Callable[[], float]) -> float | None:
        if known and gain:
            return Scale(known.rank_one, known.best).loss(gain)
        return problem.cache.get_or_compute(key, run) if compute else problem.cache.get(key)

    return [find("best of ten", known and known.best_of_ten,
                 lambda: min(program.plain_fit(problem, "random", seed) for seed in range(10))),
            find("scikit-learn default", known and known.sklearn,
                 lambda: peers.sklearn_default_loss(problem))]


def run_case(case: str, programs: Sequence[Program], arguments: argparse.Namespace) -> Result:
    problem = Problem(*parse_case(case), arguments.folders, arguments.scratch)
    race, known = Race(problem, arguments), known_figures(case, problem)
    references = reference_losses(problem, known, programs[-1],
                                  compute=arguments.peers or arguments.prepare or not known)
    own = [] if arguments.prepare and known else race.run_programs(programs)
    least = min((curve.losses[-1] for entry in own for curve in entry.curves), default=math.inf)
    if known:
        scale = Scale(known.rank_one, known.best)
        if scale.share(least) > 1 + SAME_GAIN / 2:
            print(f"{problem.title}: {least:.8g} beats the table's L*, {known.best}", flush=True)
    else:
        scale = Scale(problem.rank_one_loss(),
                      min(least, *references, problem.cache.get("least loss", math.inf)))
        problem.cache.put("least loss", scale.best)
    result = Result(problem.title, problem.loss, scale, own, *references)
    if arguments.prepare:
        race.prepare(scale)
    elif arguments.peers:
        programs[0].confirm(problem, own[0], result.goal)
        result.rivals = race.run_peers(result.goal)
        racing.print_entries(problem.title, own + result.rivals, scale)
    return result


def print_fits(results: Sequence[Result]) -> None:
    rows = []
    for result in results:
        for entry in result.own:
            loss, seconds, iterations = entry.at_stop()
            rows.append([result.title, entry.name, result.describe(loss),
                         result.describe(max(curve.losses[-1] for curve in entry.curves)), seconds,
                         f"{iterations:g}", entry.median(result.goal).describe(result.scale),
                         result.describe(result.best_of_ten), result.describe(result.sklearn)])
    common.print_table(["case", "program", "gain", "worst seed", "seconds", "iterations",
                        "seconds (iterations) to 99%", "best of 10", "scikit-learn"], rows)


def print_race(results: Sequence[Result]) -> None:
    names = racing.peer_names([result.rivals for result in results])
    common.print_table(
        ["case", "parnmf's gain", "best of 10", "scikit-learn's default", "parnmf to 99%", *names,
         "lead"],
        [[result.title, f"{result.gain:.2%} in {result.own[0].at_stop()[1]:.2g} s",
          result.describe(result.best_of_ten), result.describe(result.sklearn),
          *racing.finish_times([result.own[0].name, *names], result.own + result.rivals,
                               result.scale),
          racing.describe_lead(result.own[0], result.rivals, result.goal)] for result in results])


Verdict = tuple[str, bool, str]  # a target, whether it is met, and the figures


def in_every(target: str, results: Sequence[Result], measure: Callable[[Result], float],
             form: str, least: float = -math.inf, most: float = math.inf) -> Iterator[Verdict]:
    if results:
        misses = [f"{result.title}: {form.format(measure(result))}" for result in results
                  if not least <= measure(result) <= most]
        yield target, not misses, "; ".join(misses) or f"all {len(results)}"


def quality_targets(results: Sequence[Result]) -> Iterator[Verdict]:
    for loss, least in [("frobenius", 0.998), ("kl", 0.995)]:
        yield from in_every(f"{least:.1%} of the gain, {loss}",
                            [result for result in results if result.loss == loss],
                            lambda result: result.gain, "{:.2%}", least=least)
    median = statistics.median(result.gain for result in results)
    yield "a median of 99.95%", median >= 0.9995, f"{median:.3%}"
    yield from in_every("within 0.05% of scikit-learn's default",
                        [result for result in results if result.sklearn is not None],
                        lambda result: result.shortfall(result.sklearn), "{:.2%} short",
                        most=0.0005)
    as_good = sum(result.shortfall(result.best_of_ten) <= SAME_GAIN for result in results)
    yield (f"as good as the best of ten, to {SAME_GAIN:.2%}, in four cases of five",
           5 * as_good >= 4 * len(results), f"{as_good} of {len(results)}")


def cost_targets(results: Sequence[Result]) -> Iterator[Verdict]:
    for loss, most in [("frobenius", 3), ("kl", 2)]:
        yield from in_every(f"at most {most}× the baseline's time, {loss}",
                            [result for result in results if result.loss == loss],
                            lambda result: result.own[0].at_stop()[1] / result.own[-1].at_stop()[1],
                            "{:.2f}×", most=most)


def lead_targets(results: Sequence[Result]) -> Iterator[Verdict]:
    def lead(result: Result) -> float:
        return racing.lead(result.own[0], result.rivals, result.goal)

    mean = racing.geometric_mean([lead(result) for result in results])
    bounds = sum(not racing.fastest_peer(result.rivals, result.goal)[1] for result in results)
    yield "a lead of 20×, as the geometric mean", mean >= 20, f"{mean:.3g}×, with {bounds} bounds"
    slow = [one for one in results if racing.fastest_peer(one.rivals, one.goal)[0] > 0.05]
    yield from in_every("10× where the peer takes over 50 ms", slow, lead, "{:.3g}×", least=10)


def parse_program(command: str) -> Program:
    path, *options = shlex.split(command)
    return Program(command, Path(path).resolve(), options)


def parse_arguments() -> argparse.Namespace:
    parser = common.argument_parser(__doc__, many=True)
    add = parser.add_argument
    add("--cases", nargs="+", default=list(TABLE), metavar="CASE", help="default: the main table")
    add("--parnmf", nargs="+", type=parse_program, default=[Program("parnmf")], metavar="PROGRAM",
        help="each may have options, in quotes; the first is judged (default: the build's)")
    add("--baseline", type=parse_program, metavar="PROGRAM",
        help="release 0.1.1, by whose time the whole fit is judged")
    add("--peers", action="store_true", help="race scikit-learn, and the peers named below")
    racing.add_arguments(parser)
    arguments = parser.parse_args()
    arguments.peers = bool(arguments.peers or arguments.rcppml or arguments.planc)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    threadpool_limits(1)  # numpy's idle threads would spin while parnmf is timed
    programs = arguments.parnmf + ([arguments.baseline] if arguments.baseline else [])
    results = [run_case(case, programs, arguments) for case in chosen_cases(arguments.cases)]
    if arguments.prepare:
        return
    print_fits(results)
    verdicts = [*quality_targets(results), *(cost_targets(results) if arguments.baseline else [])]
    if arguments.peers:
        print_race(results)
        verdicts += lead_targets(results)
    common.print_table([f"targets for {programs[0].name}", "", "figures"],
                       [[target, "met" if met else "MISSED", figures]
                        for target, met, figures in verdicts])


if __name__ == "__main__":
    main()
