#!/usr/bin/env bash
# Installs what is missing, builds parnmf, and finds 20 topics in WordNet's 117,000 definitions.
set -euo pipefail
cd "$(dirname "$0")/.."
source jobs/packages.sh

install_missing "${BUILD_PACKAGES[@]}" "${TEXT_PACKAGES[@]}"
build_in build -DPARNMF_TESTS=OFF

work=build/quickstart
mkdir -p "$work"
sed -n 's/^[0-9][^|]*| //p' /usr/share/wordnet/data.* >"$work/definitions.txt"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
set -x
mpirun --oversubscribe --bind-to none -np 2 build/parnmf fit "$work/definitions.txt" -k 20 \
    -o "$work/model.h5" --force
build/parnmf topics "$work/model.h5"
