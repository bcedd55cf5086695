"""Faults and accidents that tests and the fault benchmark inject."""

import errno
import os
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import numpy as np

from pipelines.engine.registry import ANALYSES


def replace_analysis_run(name, run):
    """Return a context manager in which the analysis `name` calls `run`, with its fingerprint."""
    replacement = replace(ANALYSES[name], run=wraps(ANALYSES[name].run)(run))
    return patch.dict(ANALYSES, {name: replacement})


def split_by_chromosome(source_prefix, target_prefix):
    """Copy the PLINK file set at `source_prefix` to one per chromosome, at `target_prefix`CHROM."""
    lines = np.array(Path(f"{source_prefix}.bim").read_text().splitlines(keepends=True))
    content = Path(f"{source_prefix}.bed").read_bytes()
    calls = np.frombuffer(content[3:], np.uint8).reshape(len(lines), -1)
    chromosomes = np.array([line.split()[0] for line in lines])
    for chromosome in set(chromosomes):
        prefix, is_selected = f"{target_prefix}{chromosome}", chromosomes == chromosome
        Path(f"{prefix}.bed").write_bytes(content[:3] + calls[is_selected].tobytes())
        Path(f"{prefix}.bim").write_text("".join(lines[is_selected]))
        Path(f"{prefix}.fam").write_bytes(Path(f"{source_prefix}.fam").read_bytes())


@contextmanager
def hold_files_as_on_nfs(file_name):
    """Make deleting any file called `file_name` fail, as NFS does for one that is still open."""
    unlink = os.unlink

    def unlink_unless_held(path, **options):
        if Path(path).name == file_name:
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), str(path))
        unlink(path, **options)

    with patch("os.unlink", unlink_unless_held):
        yield
