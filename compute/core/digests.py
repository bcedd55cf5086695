"""Digests of arrays, which identify a computation by its inputs."""

import hashlib

import numpy as np


def digest_values(*values: object) -> str:
    """Return the SHA-256 of `values`, each of which is an array, a string or a number."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).data)
        else:
            digest.update(f"{value!r};".encode())
    return digest.hexdigest()
