#!/bin/bash
# Fuzzes a parser under the address and undefined-behaviour sanitizers. Needs clang.
#
#     tests/fuzz/run.sh NAME [CPU_SECONDS]
#
# NAME is a folder of seeds/. If there is a NAME.c, that is the target; if not, NAME is a format, as
# --from takes it, or "vocab", and the target is reader.c. Findings are left in build/fuzz/NAME.found.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
build=${PARNMF_FUZZ_BUILD:-$here/../../build/fuzz}
name=${1:?usage: run.sh NAME [CPU_SECONDS]}
target=reader
[[ -e $here/$name.c ]] && target=$name

mkdir -p "$build/$name.corpus" "$build/$name.found"
(
    flock 9
    CC=clang cmake -S "$here" -B "$build" -DCMAKE_BUILD_TYPE=Debug
    cmake --build "$build" --target "$target"
) 9>"$build/lock" >"$build/$name.build.log"

export FUZZ_FORMAT=$name OMPI_MCA_pml=ob1 OMPI_MCA_ess_singleton_isolated=1 OPENBLAS_NUM_THREADS=1
# A copy runs, so that the next build does not disturb it. The kernel ends it by its CPU time, since
# libFuzzer's own limit is of wall time, and would cut the work short on a busy machine.
cp "$build/$target" "$build/$name.run"
ulimit -c 0
ulimit -S -t "${2:-600}"
"$build/$name.run" "$build/$name.corpus" "$here/seeds/$name" -max_len=2048 -timeout=600 \
    -artifact_prefix="$build/$name.found/" || [[ $(kill -l $?) == XCPU ]]
