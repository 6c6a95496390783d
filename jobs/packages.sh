# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that the project uses. Scripts source this file.

BUILD_PACKAGES=(gcc libc6-dev cmake ninja-build pkg-config openmpi-bin libopenmpi-dev
    libhdf5-dev libopenblas-dev libscalapack-openmpi-dev libgraphblas-dev libarchive-dev
    libdeflate-dev libicu-dev libjansson-dev liblzf-dev libutf8proc-dev libzstd-dev
    zlib1g-dev)
MPICH_PACKAGES=(mpich libmpich-dev libscalapack-mpich-dev)
TEXT_PACKAGES=(wordnet-base)
TEST_PACKAGES=(python3-pytest python3-pytest-xdist python3-numpy python3-scipy python3-sklearn
    python3-h5py python3-pandas python3-anndata python3-matplotlib python3-mpi4py python3-venv
    hdf5-tools iproute2 man-db procps time zstd)

# Their tests skip where they are missing. Only CI installs them, since some bring daemons.
CI_PACKAGES=(slurmctld slurmd slurm-client munge chromium clang libclang-rt-dev libomp-dev
    clang-format clang-tidy flake8 shellcheck git locales)

# Installs those of the named packages that are missing. Only then does it need root or sudo.
install_missing() {
    local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here, so nothing is installed; docs/install.md lists what is needed." >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "That needs root or sudo; docs/install.md has a route without them." >&2
            return 1
        fi
        as_root=(sudo "${as_root[@]}")
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build_in FOLDER [CMAKE_OPTION...], from the top of the checkout. A folder keeps its generator.
build_in() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$1" --log-level=WARNING "${@:2}"
    cmake --build "$1" --parallel "$(nproc)"
}
