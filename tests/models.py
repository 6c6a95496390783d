"""Model files written by h5py, with known factors."""

import h5py
import numpy as np

HOSTILE_NAMES = [
    b"<script>document.title='run'</script>", b"</script><img src=x onerror=alert(1)>", b"<!--",
    b"\x1b[2Jclear", b"two\nlines\tand a tab", b"caf\xe9", b"\xc2\x9bcsi", "\u202eevil".encode(),
    b"=1+1", b"+1", b"-1", b"@SUM(A1)", b" =1", b'"open', b"a,=1;=2", b"'tis", "日本語".encode()]


def random_factors(rows, cols, k, seed=0, density=0.4):
    """Sparse, scaled and ordered like a fit's."""
    rng = np.random.default_rng(seed)
    w = rng.exponential(size=(rows, k)) * (rng.random((rows, k)) < density)
    h = rng.exponential(size=(k, cols)) * (rng.random((k, cols)) < density)
    h[:, 0] += 1
    h /= h.sum(1, keepdims=True)
    order = np.argsort(-shares_of(w.sum(0), h))
    return w[:, order].astype(np.float32), h[order].astype(np.float32)


def shares_of(w, h):
    """Under Frobenius, of each row or of a sum of rows."""
    scaled = np.asarray(w, float) * np.linalg.norm(h.astype(float), axis=1)
    return scaled / np.maximum(scaled.sum(-1, keepdims=True), 1e-300)


def numbered(prefix, count):
    return [f"{prefix}{i}".encode() for i in range(count)]


def write_model(path, w, h, row_names=None, column_names=None, **attributes):
    with h5py.File(path, "w") as file:
        file["W"], file["H"] = w, h
        for key, names in ("row_names", row_names), ("column_names", column_names):
            if names is not None:
                file[key] = np.array(names, dtype="S")
        file.attrs.update({"format": "parnmf model", "format_version": 1, **attributes})
    return path


def write_hostile_model(path):
    """Each hostile name is a top term and a top document of the first topic."""
    count = len(HOSTILE_NAMES)
    falling = np.arange(count, 0, -1.0)
    return write_model(path, np.c_[falling, np.ones(count)],
                       np.array([falling / falling.sum(), np.eye(count)[-1]]),
                       HOSTILE_NAMES, HOSTILE_NAMES)
