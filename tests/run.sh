#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to pytest.
#   PARNMF_BUILD  the build folder (build)
#   CMAKE_ARGS    further options for CMake
#   MPI=mpich     use Debian's MPICH instead of Open MPI, in the folder build-mpich
#   PYTHON        an interpreter that has pytest, instead of Debian's; then nothing is installed
set -euo pipefail
cd "$(dirname "$0")/.."
source jobs/packages.sh

PARNMF_BUILD=$(realpath -m "${PARNMF_BUILD:-build${MPI:+-$MPI}}")
export PARNMF_BUILD
read -ra cmake_options <<<"${CMAKE_ARGS:-}"

# The report's tests drive Chromium, which Ubuntu has only as a snap.
if grep -qsx ID=debian /etc/os-release; then
    TEST_PACKAGES+=(chromium)
fi
[[ ${PYTHON:-} ]] || install_missing "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
if [[ ${MPI:-} == mpich ]]; then
    install_missing "${MPICH_PACKAGES[@]}"
    # Its tools get their usual names on this PATH alone, so the machine's default MPI stays.
    mkdir -p "$PARNMF_BUILD/mpi"
    for tool in mpicc mpirun; do
        ln -sf "$(command -v "$tool.mpich")" "$PARNMF_BUILD/mpi/$tool"
    done
    ln -sf "$(command -v hydra_pmi_proxy)" "$PARNMF_BUILD/mpi" # mpirun looks beside itself
    PATH=$PARNMF_BUILD/mpi:$PATH
    cmake_options+=(-DMPI_EXECUTABLE_SUFFIX=.mpich)
fi
build_in "$PARNMF_BUILD" -DPARNMF_TESTS=ON "${cmake_options[@]}"
# Tests spend much of their time waiting for launches, so run more of them than there are cores.
"${PYTHON:-/usr/bin/python3}" -m pytest -c tests/pytest.ini -n 3 "$@"
