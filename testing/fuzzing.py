"""Fuzzing of the input readers: a small valid file for each, and random corruption of it."""

import io
import re
import traceback

import numpy as np
import pandas as pd

from compute.core.errors import UntestableError
from pipelines.analyses.regle.curves import prepare_curves
from pipelines.analyses.regle.settings import EmbeddingSection
from pipelines.engine.study import StudyFile
from pipelines.readers.annotations import epigenome, gene_tables, id_lists, sequences
from pipelines.readers.annotations.catalogue import read_catalogue
from pipelines.readers.annotations.genes import read_genes
from pipelines.readers.annotations.intervals import IntervalFile
from pipelines.readers.annotations.weights import WeightsFile, read_score_weights
from pipelines.readers.files import FileSpec
from pipelines.readers.genotypes.base import GenotypeFiles
from pipelines.readers.genotypes.reader import read_genotypes
from pipelines.readers.samples.lists import read_sample_list
from pipelines.readers.samples.measurements import (
    CovariateFile,
    TraitFile,
    read_covariates,
    read_traits,
)
from pipelines.readers.samples.repeated import GrowthFile, read_repeated_measurements
from pipelines.readers.signals import cells
from pipelines.readers.signals.networks import SavedNetwork
from pipelines.readers.sumstats.dialects import SumstatsFile
from pipelines.readers.sumstats.reader import open_sumstats
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import load_yaml

_CORRUPTING_TOKENS = (
    *("", " ", "NA", "-1", "0", "1e999", "-9", "9" * 25, "1.5", "1,5", "inf", "nan", "é", "\0"),
    *('"', "'", "#", "\t", ",", ";", "\n", "\r", "\ufeff", "chrUn", "A", "[", "{", "*a"),
    "1/2/2020",
)


def _make_file_reader(read):
    """Adapt a reader that takes an `InputFile` to the signature `(file_name, directory)`."""

    def read_file(file_name, directory):
        return read(FileSpec(file=file_name).resolve_file(directory))

    return read_file


def _make_spec_reader(read, spec_class, *arguments):
    """Adapt a reader that takes a file specification, a directory and further `arguments`."""

    def read_spec(file_name, directory):
        return read(spec_class(file=file_name), directory, *arguments)

    return read_spec


def _make_genotype_reader(main_file=None, **options):
    """Return a reader of all calls. Give `main_file` when the fuzzed file is only a companion."""

    def read_all_calls(file_name, directory):
        spec = GenotypeFiles(file=main_file or file_name, **options)
        genotypes = read_genotypes(spec, directory, None, directory)
        return genotypes.read_block(range(len(genotypes.variants)))

    return read_all_calls


def _make_waveform_reader(**options):
    """Return a reader that also applies REGLE's preprocessing."""

    def read_curves(file_name, directory):
        return prepare_curves(EmbeddingSection(waveforms=file_name, **options), directory, None)

    return read_curves


def _read_sumstats(file_name, directory):
    reader = open_sumstats(SumstatsFile(trait="y", file=file_name), directory, None)
    return [reader.clean_chunk(chunk) for chunk in reader.table.iter_chunks()]


def _read_study_file(file_name, directory):
    return load_yaml(directory / file_name, StudyFile, label=file_name)


def _build_curve_table():
    lines = ["id," + ",".join(f"t{point}" for point in range(9))]
    for sample in range(4):
        values = ",".join(str(point * sample + point) for point in range(9))
        lines.append(f"s{sample},{values}")
    return "\n".join(lines) + "\n"


def _build_curve_archive():
    buffer = io.BytesIO()
    np.savez(buffer, ids=np.array(["a", "b"]), curves=np.ones((2, 9)))
    return buffer.getvalue()


_TRAITS = "FID IID y ill site\n" + "".join(
    f"f{n} s{n} {n}.5 {1 + n % 2} {'ab'[n % 2]}\n" for n in range(8)
)
_CURVES = _build_curve_table()
_BIM = "1\trs1\t0\t100\tA\tG\n1\trs2\t0\t200\tC\tT\n"
_FAM = "".join(f"f s{n} 0 0 1 -9\n" for n in range(4))
_BED = b"\x6c\x1b\x01\x1b\xe4"
_GENES = pd.DataFrame({"gene": ["G1", "G2"], "symbol": ["TTN", None], "chrom": "1"})
_VARIANTS = pd.DataFrame({"chrom": ["1"], "pos": [12], "effect_allele": "A", "other_allele": "T"})

# By file name: valid content, and a function that reads the file given its name and directory.
FUZZ_CASES = {
    "traits.txt": (_TRAITS, _make_spec_reader(read_traits, TraitFile)),
    "covariates.csv": (
        _TRAITS.replace(" ", ","),
        _make_spec_reader(read_covariates, CovariateFile),
    ),
    "keep.txt": (_FAM, _make_file_reader(read_sample_list)),
    "wide.csv": (_CURVES, _make_spec_reader(read_repeated_measurements, GrowthFile)),
    "long.csv": (
        "id,date,value\n" + "".join(f"s{n % 2},2020-01-{13 + n},{n}\n" for n in range(8)),
        _make_spec_reader(read_repeated_measurements, GrowthFile),
    ),
    "curves.csv": (_CURVES, _make_waveform_reader()),
    "blows.csv": (_CURVES, _make_waveform_reader(preset="spirogram")),
    "curves.npz": (_build_curve_archive(), _make_waveform_reader()),
    "net.safetensors": (
        SavedNetwork("regle", {"points": 9}, {"w": np.ones(2)}).to_bytes(),
        _make_file_reader(lambda file: SavedNetwork.read(file, "regle")),
    ),
    "g.bim": (_BIM, _make_genotype_reader("g.bed")),
    "g.fam": (_FAM, _make_genotype_reader("g.bed")),
    "g.bed": (_BED, _make_genotype_reader()),
    "map.tsv": (
        "marker\tchrom\tpos\nm1\t1\t5\nm2\t2\t9\n",
        _make_genotype_reader("matrix.tsv", format="matrix", map="map.tsv"),
    ),
    "matrix.tsv": (
        "marker\ta\tb\tc\nm1\t0\t1\t2\nm2\t2\tNA\t0\n",
        _make_genotype_reader(format="matrix", map="map.tsv"),
    ),
    "cross.csv": (
        "y,id,m1,m2\n,,1,1\n,,0,5.5\n1.5,a,A,H\n2,b,H,B\n3,c,B,-\n",
        _make_genotype_reader(format="rqtl"),
    ),
    "hits.tsv": (
        "SNP\tCHR\tBP\tEA\tOA\tEAF\tBETA\tSE\tP\tN\n"
        + "".join(f"rs{n}\t1\t{n}00\tA\tG\t0.2\t0.1\t0.1\t0.317\t900\n" for n in range(1, 5)),
        _read_sumstats,
    ),
    "genes.gtf": (
        '1\tx\tgene\t5\t90\t.\t+\t.\tgene_id "G1"; gene_name "TTN";\n'
        '2\tx\tgene\t7\t80\t.\t-\t.\tgene_id "G2";\n',
        _make_spec_reader(read_genes, IntervalFile, None),
    ),
    "genes.bed": (
        "chr1\t5\t90\tG1\t0\t+\nchr2\t7\t80\tG2\t0\t-\n",
        _make_spec_reader(read_genes, IntervalFile, None),
    ),
    "known.csv": (
        "chrom,pos,snp,trait\n1,5,rs1,y\n2,9,rs2,y\n",
        _make_spec_reader(read_catalogue, IntervalFile, None),
    ),
    "loops.bedpe": (
        "1\t5\t9\t1\t50\t90\n2\t5\t9\t2\t60\t80\n",
        _make_spec_reader(epigenome.read_loops, IntervalFile, None),
    ),
    "weights.txt": (
        "rsID chr_name chr_position effect_allele other_allele effect_weight\n"
        "rs1 1 5 A G 0.1\nrs2 2 9 C T -1\n",
        _make_spec_reader(read_score_weights, WeightsFile, None),
    ),
    "sets.gmt": ("one\tx\tTTN\tG2\ntwo\t\tG1\n", _make_file_reader(id_lists.read_gmt)),
    "list.txt": (
        "TTN\nG2\n",
        _make_file_reader(lambda file: id_lists.read_gene_lists(file, _GENES)),
    ),
    "tissues.tsv": (
        "gene\theart\tliver\nG1\t1.5\t2\nG2\t0\t7\n",
        _make_spec_reader(gene_tables.read_gene_matrix, FileSpec),
    ),
    "motifs.jaspar": (
        ">M1 X\nA [ 1 9 0 ]\nC [ 2 0 0 ]\nG [ 3 0 9 ]\nT [ 4 1 1 ]\n",
        _make_file_reader(sequences.read_motifs),
    ),
    "genome.fa": (
        ">1\nACGTACGTAC\nGTACGTACGT\n",
        _make_file_reader(lambda file: sequences.read_flanking_sequences(file, _VARIANTS, None)),
    ),
    "cells.csv": (
        "cell_line,condition,batch,diameter\n"
        + "".join(f"a,{'xy'[n % 2]},1,{n}.5\n" for n in range(6)),
        _make_spec_reader(cells.read_cells, cells.CellFile),
    ),
    "study.yaml": (
        "title: x\nphenotypes: {file: a.csv, missing: [-9]}\n"
        "gwas:\n  traits: [a, b]\n  pcs: 2\nregle: {waveforms: a}\n",
        _read_study_file,
    ),
}


def _get_valid_content(file_name):
    content, _ = FUZZ_CASES[file_name]
    return content.encode() if isinstance(content, str) else content


def corrupt_content(content, rng):
    """Apply one to three random mutations to a file's content.

    Args:
        content: The file's bytes.
        rng: A NumPy random generator.
    """
    for mutation in rng.integers(6, size=rng.integers(1, 4)):
        offset = rng.integers(len(content) + 1)
        token = _CORRUPTING_TOKENS[rng.integers(len(_CORRUPTING_TOKENS))].encode()
        lines = content.splitlines(keepends=True) or [b""]
        line_index = rng.integers(len(lines))
        if mutation == 0:  # replace a byte
            content = content[:offset] + rng.bytes(1) + content[offset + 1 :]
        elif mutation == 1:  # delete a run of bytes
            content = content[:offset] + content[offset + rng.geometric(0.02) :]
        elif mutation == 2:  # delete, keep or duplicate a line
            lines[line_index] *= int(rng.integers(3))
            content = b"".join(lines)
        elif mutation == 3:  # insert a token
            content = content[:offset] + token + content[offset:]
        else:  # replace a cell; the separators are at the odd indices
            parts = re.split(rb"([\s,])", content)
            parts[2 * rng.integers(len(parts) // 2 + 1)] = token
            content = b"".join(parts)
    return content


def find_crashes(file_name, directory, attempt_count, seed=0):
    """Read corrupted copies of a file, and collect the exceptions that are not user-facing errors.

    Args:
        file_name: A key of `FUZZ_CASES`.
        directory: A directory to write the files to.
        attempt_count: The number of corrupted copies to read.
        seed: The seed of the mutations.

    Returns:
        For each exception type and source line, the first content that caused it.
    """
    for case_name in FUZZ_CASES:
        (directory / case_name).write_bytes(_get_valid_content(case_name))
    _, read = FUZZ_CASES[file_name]
    read(file_name, directory)  # the valid file must not raise any error
    rng = np.random.default_rng(seed)
    content_by_crash = {}
    for _ in range(attempt_count):
        content = corrupt_content(_get_valid_content(file_name), rng)
        (directory / file_name).write_bytes(content)
        try:
            read(file_name, directory)
        except (InterlociError, UntestableError):
            pass
        except Exception as error:
            content_by_crash.setdefault(_describe_crash(error), content)
    return content_by_crash


def _describe_crash(error):
    """Name an exception's type, and its innermost frame outside third-party packages."""
    frames = traceback.extract_tb(error.__traceback__)
    project_frames = [frame for frame in frames if ".venv" not in frame.filename]
    return f"{type(error).__name__} at {project_frames[-1].filename}:{project_frames[-1].lineno}"
