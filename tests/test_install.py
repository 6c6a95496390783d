"""Each way of getting parnmf runs a fit, away from the checkout and its build folder."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest

from harness import BUILD, ROOT, SANITIZED, run, run_json

CONSUMER = ROOT / "tests/consumer"
BUILD_SECONDS = 900

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer build is not for installing")


def tool(program, *words, **how):
    return run(*words, program=program, timeout=BUILD_SECONDS, **how).stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is missing")


def build(source, folder, *options):
    tool("cmake", "-S", source, "-B", folder, "-G", "Ninja", *options)
    tool("cmake", "--build", folder)


def assert_program_fits(program, folder):
    (folder / "t.mtx").write_text("%%MatrixMarket matrix array real general\n2 2\n2\n1\n1\n2\n")
    result = run_json("fit", "t.mtx", "-k", 1, "-o", "m.h5", program=program, cwd=folder, ranks=2)
    assert result["relative_error"] == pytest.approx(0.1**0.5, rel=1e-4)


def assert_example_fits(program, **how):
    parts = np.loadtxt(run(program=program, ranks=3, **how).stdout.splitlines())
    np.testing.assert_allclose(parts, [[1 / 3, 0, 2 / 3], [0, 1 / 2, 1 / 2]], atol=0.01)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, since nothing in it may depend on where it is."""
    folder = tmp_path_factory.mktemp("install")
    tool("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def library_folder(prefix):
    return next(prefix.glob("lib*/**/libparnmf.so")).parent


def test_the_installed_program_fits(prefix, tmp_path):
    assert_program_fits(prefix / "bin/parnmf", tmp_path)


def test_the_library_exports_the_api_and_nothing_else(prefix):
    header = "".join(path.read_text() for path in (prefix / "include/parnmf").iterdir())
    declared = re.findall(r"^PARNMF_API [^(]*\b(\w+)\(", header, re.MULTILINE)
    symbols = tool("nm", "--dynamic", "--defined-only", library_folder(prefix) / "libparnmf.so")
    assert sorted(line.split()[-1] for line in symbols.splitlines()) == sorted(declared)


def test_find_package_gives_the_library(prefix, tmp_path):
    build(CONSUMER, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_example_fits(tmp_path / "example")


def test_pkg_config_gives_the_library(prefix, tmp_path):
    libraries = library_folder(prefix)
    flags = tool("pkg-config", "--cflags", "--libs", "parnmf",
                 env={"PKG_CONFIG_PATH": libraries / "pkgconfig"})
    tool("mpicc", CONSUMER / "example.c", *flags.split(), "-o", tmp_path / "example")
    assert_example_fits(tmp_path / "example", env={"LD_LIBRARY_PATH": libraries})


def test_the_man_page_has_every_option_of_fit(prefix):
    need("man")
    page = run("--warnings", "-l", prefix / "share/man/man1/parnmf.1", program="man",
               env={"MANWIDTH": 200, "LC_ALL": "C"})
    assert page.stderr == "" and "parnmf generate --rows" in page.stdout
    options = set(re.findall(r"--[a-z][\w-]*", run("fit", "--help").stdout))
    assert len(options) > 20 and options <= set(re.findall(r"--[a-z][\w-]*", page.stdout))


@pytest.mark.parametrize("typed, offered", [
    ("ge", ["generate"]), ("fit x --l1", ["--l1-w", "--l1-h", "--l1-ratio"]),
    ("fit --outp", ["--output"]), ("fit --loss ", ["frobenius", "kl"]), ("fit -k 2 ", [])])
def test_bash_completes(prefix, typed, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _parnmf "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    assert tool("bash", "-c", script, prefix / "share/bash-completion/completions/parnmf",
                prefix / "bin/parnmf", *typed.split(" ")).split() == offered


@pytest.mark.slow
def test_the_deb_names_its_dependencies_and_fits(tmp_path):
    need("dpkg-shlibdeps", "file")
    tool("cpack", "--config", BUILD / "CPackConfig.cmake", cwd=tmp_path)
    [deb] = tmp_path.glob("parnmf_*.deb")
    depends = tool("dpkg-deb", "--field", deb, "Depends")
    for name in "openmpi-bin", "libhdf5", "libgraphblas", "libscalapack", "libarchive":
        assert name in depends
    assert "-dev" not in depends
    tool("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert (tmp_path / "root/usr/share/man/man1/parnmf.1").exists()
    assert_program_fits(tmp_path / "root/usr/bin/parnmf", tmp_path)


@pytest.mark.slow
def test_a_clone_builds_and_fits(tmp_path):
    tool("git", "clone", ROOT.as_uri(), tmp_path / "a clone")
    build(tmp_path / "a clone", tmp_path / "build", "-DPARNMF_TESTS=OFF")
    assert_program_fits(tmp_path / "build/parnmf", tmp_path)


@pytest.mark.slow
def test_fetch_content_gives_the_library(tmp_path):
    commit = tool("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    build(CONSUMER, tmp_path, f"-DPARNMF_GIT={ROOT.as_uri()}", f"-DPARNMF_GIT_TAG={commit}")
    assert_example_fits(tmp_path / "example")


def aarch64_assembly(name):
    """Repeats the one step of the build that has this name, with the cross-compiler."""
    steps = json.loads((BUILD / "compile_commands.json").read_text())
    [step] = [step for step in steps if "kernels" in step["file"] and name in step["command"]]
    flags = shlex.split(step["command"].split(" -o ")[0])[1:]
    return tool("aarch64-linux-gnu-gcc", *flags, "-S", "-o", "-", step["file"])


@pytest.mark.slow
@pytest.mark.parametrize("precision, lanes", [("single", "4s"), ("double", "2d")])
def test_the_portable_kernels_use_the_vectors_of_aarch64(precision, lanes):
    need("aarch64-linux-gnu-gcc")
    aarch64_assembly("select.c")
    assembly = aarch64_assembly(f"parnmf_portable_{precision}")
    vector = len(re.findall(rf"\bfml[as]\s+v\d+\.{lanes}", assembly))
    assert vector > max(100, 4 * len(re.findall(r"\bfm(add|sub)\b", assembly)))
