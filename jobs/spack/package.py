"""A Spack recipe for a checkout of parnmf. docs/install.md shows how to use it."""

from spack.package import conflicts, depends_on, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Parnmf(CMakePackage):
    """Distributed non-negative matrix factorization of large sparse matrices."""

    has_code = False  # nothing to fetch: `spack dev-build` builds the checkout that it is run in

    version("develop")

    depends_on("c", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("mpi")
    depends_on("lapack")
    depends_on("scalapack")
    depends_on("suite-sparse@6: +graphblas")
    depends_on("hdf5@1.10.7:")
    depends_on("icu4c")
    depends_on("jansson")
    depends_on("libarchive")
    depends_on("libdeflate")
    depends_on("liblzf")
    depends_on("utf8proc")
    depends_on("zlib-api")
    depends_on("zstd")

    conflicts("platform=darwin", msg="parnmf needs Linux")

    def cmake_args(self):
        return [self.define("PARNMF_TESTS", False),
                self.define("scalapack_LIBRARY", self.spec["scalapack"].libs[0])]
