#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to pytest.
#   PARNMF_BUILD  the build folder (build)
#   CMAKE_ARGS    further options for CMake
#   PYTHON        an interpreter that has pytest, instead of Debian's; then nothing is installed
set -euo pipefail
cd "$(dirname "$0")/.."
source jobs/packages.sh

PARNMF_BUILD=$(realpath -m "${PARNMF_BUILD:-build}")
export PARNMF_BUILD
read -ra cmake_options <<<"${CMAKE_ARGS:-}"

[[ ${PYTHON:-} ]] || install_missing "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
build_in "$PARNMF_BUILD" -DPARNMF_TESTS=ON "${cmake_options[@]}"
# Tests spend much of their time waiting for launches, so run more of them than there are cores.
"${PYTHON:-/usr/bin/python3}" -m pytest -c tests/pytest.ini -n 3 "$@"
