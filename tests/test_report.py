"""`parnmf report`, as headless Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from fitting import write_counts
from harness import refusal, run, run_json
from models import HOSTILE_NAMES, numbered, random_factors, write_hostile_model, write_model

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--window-size=1280,900",
         *(["--no-sandbox"] if os.geteuid() == 0 else [])]

BEFORE = """<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
</script>"""
AFTER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
function set(id, value) {
  const control = document.getElementById(id);
  control.value = value;
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type));
}
const seen = {problems};
try { %s } catch (error) { problems.push(error.message); }
if (/NaN|undefined|Infinity|null/.test(document.querySelector("main").innerHTML))
  problems.push("a missing figure is shown");
if (document.documentElement.scrollWidth > innerWidth) problems.push("the page is too wide");
document.body.textContent = JSON.stringify(seen);
</script></body>"""


def browse(report, steps):
    """Runs `steps` in a copy of the page, and returns what they put in `seen`."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    page = report.read_text(encoding="utf-8")
    copy = report.with_name("driven.html")
    copy.write_text(page.replace("<body>", "<body>" + BEFORE).replace("</body>", AFTER % steps),
                    encoding="utf-8")
    dom = subprocess.run([CHROMIUM, *FLAGS, f"--user-data-dir={report.parent / 'profile'}",
                          "--dump-dom", copy.as_uri()], check=True, capture_output=True,
                         encoding="utf-8", timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    assert seen.pop("problems") == []
    return seen


def report_of(model, *words, **how):
    run("report", model, *words, "-o", model.with_suffix(".html"), **how)
    return model.with_suffix(".html")


def test_cards_search_and_convergence_at_k_200(tmp_path):
    w, h = random_factors(400, 1000, 200, density=0.1)
    model = write_model(tmp_path / "m.h5", w, h, numbered("doc", 400),
                        [name + b"x" for name in numbered("term", 1000)], iterations=5000,
                        stop_reason="max_iter", relative_error=0.5, svd_bound=0.4,
                        svd_bound_converged=True)
    with h5py.File(model, "a") as file:
        file["history/iteration"] = np.arange(1, 5001)
        file["history/relative_error"] = file["history/loss"] = 0.5 + 0.4 / np.arange(1, 5001)
    deep = np.argsort(-h[7])[30]
    seen = browse(report_of(model, ranks=2), f"""
        seen.findings = texts(".finding").join();
        seen.cards = all(".topic").length;
        seen.narrowest = Math.min(...all(".topic").map((card) => card.offsetWidth));
        seen.terms = texts("#topic-8 .terms bdi");
        seen.documents = texts("#topic-8 .documents bdi");
        seen.bound = texts(".rule-label");
        seen.bound_y = all(".rule")[0].y1.baseVal.value;
        seen.lowest_y = Math.max(...[...all(".curve").at(-1).points].map((point) => point.y));
        seen.last = all("figure")[0].querySelector(".target:last-child").textContent;
        set("choose-ranking", "specific_terms");
        seen.specific = texts("#topic-8 .terms bdi");
        set("choose-layout", "list");
        set("search", "TERM{deep}x");
        seen.found = all(".topic").map((card) => card.id);
        seen.marks = texts("mark");
        set("search", "(");
        seen.none = texts("#count");""")
    assert "Unchecked across seeds" in seen["findings"] and "cap of 5,000" in seen["findings"]
    assert seen["cards"] == 200 and seen["narrowest"] >= 240
    assert seen["terms"] == [f"term{j}x" for j in np.argsort(-h[7])[:10]]
    assert seen["documents"] == [f"doc{i}" for i in np.argsort(-w[:, 7])[:3]]
    specific = run_json("topics", model, "--by", "specificity")["topics"][7]["terms"]
    assert seen["specific"] == [term["name"] for term in specific]
    assert seen["bound"] == ["SVD bound"] and seen["bound_y"] > seen["lowest_y"]
    assert seen["last"].startswith("Iteration 5000")
    holders = [c for c in np.argsort(-h[:, deep])
               if h[c, deep] > 0 and deep in np.argsort(-h[c])[:50]]
    assert seen["found"] == [f"topic-{c + 1}" for c in holders] and 7 in holders
    assert seen["marks"] == [f"term{deep}x"] * len(holders)
    assert seen["none"] == ["0 of 200 match"]


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    model = write_hostile_model(tmp_path / "<b>&amp;.h5")
    report = report_of(model, "--top", 20, "--documents", 20)
    assert not re.search(r'(src|href)="|url\(|@import|fetch\(', report.read_text(encoding="utf-8"))
    seen = browse(report, """
        seen.title = [document.title, ...texts("h1")];
        seen.terms = texts("#topic-1 .terms bdi");
        seen.documents = texts("#topic-1 .documents bdi");
        set("search", "<script>");
        seen.marks = texts("mark");
        seen.made = all("img, b, main script").length;""")
    assert seen["title"] == ["<b>&amp;.h5 · parnmf", "<b>&amp;.h5"]
    assert seen["terms"] == seen["documents"] and len(seen["terms"]) == len(HOSTILE_NAMES)
    assert seen["terms"][:8] == [*(name.decode() for name in HOSTILE_NAMES[:3]), r"\x1b[2Jclear",
                                 r"two\x0alines\x09and a tab", r"caf\xe9", r"\u009bcsi",
                                 r"\u202eevil"]
    assert (seen["marks"], seen["made"]) == (["<script>"], 0)


def test_a_checkpoint_with_a_duplicate_and_a_dead_topic(tmp_path):
    h = np.array([[5, 5, 0], [0, 0, 0], [.45, .5, .05]])
    model = write_model(tmp_path / "m.h5", np.eye(3), h, format="parnmf checkpoint")
    seen = browse(report_of(model), """
        seen.findings = texts(".finding strong");
        seen.dead = texts("#topic-2 .terms");
        all("#topic-1 a")[0].click();
        seen.focused = document.activeElement.id;""")
    assert seen["findings"] == ["Unfinished", "Unchecked across seeds", "Not shown to be unique",
                                "2 near-duplicates"]
    assert (seen["dead"], seen["focused"]) == (["This topic has no weight."], "topic-3")


def test_a_sweep_and_its_consensus(tmp_path):
    write_counts(tmp_path / "x.mtx")
    ranks = run_json("sweep", "x.mtx", "-k", "2,4,7", "--restarts", 3, "-o", "s.h5",
                     cwd=tmp_path)["ranks"]
    seen = browse(report_of(tmp_path / "s.h5", ranks=2), """
        seen.charts = texts("figure h3");
        seen.heldout = texts("td:nth-child(2)");
        seen.cards = all("tbody tr").map((_, i) => {
          all("tbody tr")[i].click();
          return all(".topic").length;
        });
        set("choose-k", 4);
        seen.found = [1, 2, 3, 4].map((n) => texts(`#topic-${n} .badge`)[0]);""")
    assert seen["charts"] == ["Held-out loss", "Stability", "Training error"]
    assert [float(text) for text in seen["heldout"]] == pytest.approx(
        [rank["heldout_loss"] for rank in ranks], abs=1e-4)
    assert seen["cards"] == [2, 4, 7]
    assert seen["found"] == [f"in {part['found']:.0%} of runs" for part in ranks[1]["parts"]]
    assert "'parnmf consensus'" in refusal("topics", tmp_path / "s.h5")

    run("consensus", "s.h5", "-k", 4, "-o", "c.h5", cwd=tmp_path)
    topics = run_json("topics", tmp_path / "c.h5", tmp_path / "x.mtx")["topics"]
    with h5py.File(tmp_path / "c.h5") as file:
        for key, stored in file["stability"].items():
            assert [topic["stability"][key] for topic in topics] == list(stored)
    seen = browse(report_of(tmp_path / "c.h5", tmp_path / "x.mtx"), """
        seen.findings = texts(".finding").join();
        set("choose-order", "coherence");
        seen.order = all(".topic").map((card) => card.id);""")
    assert "A consensus of 3 runs" in seen["findings"] and "Unchecked" not in seen["findings"]
    assert seen["order"] == [f"topic-{topic['topic']}"
                             for topic in sorted(topics, key=lambda topic: -topic["coherence"])]


def test_an_output_is_replaced_only_by_force_and_an_input_never(tmp_path):
    model = write_model(tmp_path / "m.h5", *random_factors(9, 9, 2))
    report = report_of(model)
    assert "--force" in refusal("report", model, "-o", report)
    assert "never replaced" in refusal("report", model, "-o", model, "--force")
    before = report.read_bytes()
    refusal("report", tmp_path / "missing.h5", "-o", report, "--force")
    assert report.read_bytes() == before and sorted(os.listdir(tmp_path)) == ["m.h5", "m.html"]
