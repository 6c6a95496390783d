"""The manual stays true: its commands run, and what it copies matches the source."""

import os
import re

import numpy as np
import pytest

from harness import BUILD, PARNMF, ROOT, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

THEMES = [
    "river water boat fish lake stream bridge shore flood harbour sail wave tide island anchor",
    "music song piano guitar band concert melody drum singer chord rhythm violin choir tune opera",
    "bread butter oven flour recipe soup cheese onion kitchen salt pepper sauce roast sugar dough",
    "planet star orbit moon comet galaxy rocket telescope sun gravity nebula crater eclipse probe",
    "court judge law trial jury lawyer verdict appeal witness statute crime prison evidence oath",
    "doctor nurse fever clinic vaccine patient surgery blood virus therapy pulse wound dose cure",
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def corpus_text():
    """Each line mixes two themes with words of a long common tail."""
    random = np.random.default_rng(0)
    themes = [theme.split() for theme in THEMES]
    tail = [first + second for first in themes[0] for second in themes[1] + themes[2]]
    lines = []
    for main, other in random.integers(len(themes), size=(2000, 2)):
        words = [*random.choice(themes[main], 10), *random.choice(themes[other], 2),
                 *random.choice(tail, 3)]
        lines.append(f"The {' '.join(words)}.\n")
    return "".join(lines)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")],
                         ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    (tmp_path / "corpus.txt").write_text(corpus_text())
    # In place of the tutorial's addresses, with one of its words.
    (tmp_path / "sotu.csv").write_text("year,party,text\n" + "".join(
        f"{1790 + i // 9},{'AB'[i % 2]},Peace. {line}\n"
        for i, line in enumerate(corpus_text().splitlines()[:300])))
    run("-euxo", "pipefail", "-c", "".join(blocks(page, "sh")), program="bash", cwd=tmp_path,
        timeout=300, env={"PATH": f"{BUILD}:{os.environ['PATH']}"})


def test_the_page_of_commands_is_what_help_says():
    made = run(PARNMF, "markdown", program=ROOT / "src/cli/manual/manual.sh").stdout
    assert (ROOT / "docs/commands.md").read_text() == made, \
        "run: src/cli/manual/manual.sh build/parnmf markdown >docs/commands.md"


@pytest.mark.parametrize("name", ["example.c", "text_to_report.c"])
def test_the_api_examples_are_the_programs_that_the_tests_build(name):
    assert (ROOT / "tests/consumer" / name).read_text() in blocks(ROOT / "docs/api.md", "c")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists()
