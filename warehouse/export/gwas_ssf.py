"""Export one trait's associations in the GWAS Catalog's summary statistics format (GWAS-SSF)."""

import hashlib
import io
import re
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from typing import Any, BinaryIO

import duckdb
import pyarrow as pa
import yaml
from isal import igzip
from pyarrow import csv

from compute.genome.species import (
    HUMAN,
    get_stated_build,
    infer_species_name,
    is_known_build,
    normalize_build_name,
)
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name

METADATA_SUFFIX = "-meta.yaml"  # appended to the whole name of the data file

# The standard allows extra columns. `variant_name` and `z` let the file be imported again.
_ASSOCIATIONS_QUERY = """
    SELECT CASE WHEN NOT $is_human THEN chrom WHEN chrom IN ('X', 'XY') THEN '23'
                WHEN chrom = 'Y' THEN '24' WHEN chrom = 'MT' THEN '25' ELSE chrom END AS chromosome,
           pos AS base_pair_location, effect_allele, other_allele, beta, se AS standard_error,
           eaf AS effect_allele_frequency, neglog10p AS neg_log_10_p_value,
           CASE WHEN regexp_full_match(variant, 'rs[0-9]+') THEN variant END AS rsid,
           n, variant AS variant_name, z {extra_columns}
    FROM associations WHERE study = $study AND trait = $trait AND neglog10p IS NOT NULL
"""
# What the GWAS Catalog's validator requires of each row, by a description of the rows that fail.
_REQUIREMENTS = {
    "a chromosome other than 1 to 25": "regexp_full_match(chromosome, '[1-9]|1[0-9]|2[0-5]')",
    "an allele that is not a DNA sequence": (
        "regexp_full_match(effect_allele, '[ACGT]+') AND regexp_full_match(other_allele, '[ACGT]+')"
    ),
    "no effect size or standard error": "beta IS NOT NULL AND standard_error IS NOT NULL",
    "no allele frequency": "effect_allele_frequency IS NOT NULL",
}
_MAX_OMITTED_FRACTION = 0.05
_MIN_CATALOG_ROW_COUNT = 100_000
_HUMAN_AUTOSOMES = frozenset(map(str, range(1, 23)))
# In a study with genotypes, `position_unit` describes the genotypes and not an imported scan.
_SCANS_QUERY = """
    SELECT trait, {'build': build, 'species': species, 'kind': kind, 'model': model,
                   'scale': scale, 'is_simulated': simulated,
                   'published_on': published_at::DATE,
                   'position_unit': if(model LIKE 'imported%' AND ploidy > 0, NULL, position_unit)}
    FROM scans JOIN studies USING (study) LEFT JOIN traits USING (study, trait) CROSS JOIN snapshot
    WHERE study = ?
"""
_WRITE_OPTIONS = csv.WriteOptions(
    delimiter="\t", quoting_style="none", quoting_header="none", null_string="#NA"
)
_MAX_NAME_COMPONENT_LENGTH = 80
_GZIP_LEVEL = 1


@dataclass(frozen=True)
class GwasSsfExport:
    """One trait's associations, ready to be written as a data file and a metadata file.

    Attributes:
        study: The study key.
        trait: The trait name.
        scan: The study's and the scan's properties, as `_SCANS_QUERY` names them.
        query: The query of the rows to write.
        parameters: The values of its placeholders.
        sample_size: The largest sample size of any row, if known.
        notes: Sentences on omitted rows, and on why the GWAS Catalog would reject the file.
    """

    study: str
    trait: str
    scan: dict[str, Any]
    query: str
    parameters: dict[str, Any]
    sample_size: int | None
    notes: list[str]

    def write_data(
        self, connection: duckdb.DuckDBPyConnection, stream: BinaryIO, *, compress: bool
    ) -> None:
        """Write the rows in genome order and at full precision. The bytes are reproducible.

        Args:
            connection: A connection to the catalog that the export was prepared from.
            stream: The output.
            compress: Whether to compress the output with gzip.

        Raises:
            InterlociError: If a value cannot be written unquoted.
        """
        reader = connection.sql(self.query, params=self.parameters).to_arrow_reader()
        try:
            with (
                igzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0)
                if compress
                else nullcontext(stream) as sink,
                csv.CSVWriter(sink, reader.schema, write_options=_WRITE_OPTIONS) as writer,
            ):
                for batch in reader:
                    writer.write_batch(batch)
        except pa.ArrowInvalid:
            raise InterlociError(
                f"A variant ID of `{self.study}` contains a tab or a quotation mark, which "
                "GWAS-SSF does not allow. Rename the variant in the input file."
            ) from None

    def build_metadata(self, data_file_name: str, data_stream: io.BufferedIOBase) -> bytes:
        """Return the content of the metadata file.

        Args:
            data_file_name: The name of the file that `write_data` wrote.
            data_stream: That file's content, for its checksum.
        """
        build, model = self.scan["build"], self.scan["model"]
        sample = {"sample_size": self.sample_size} if self.sample_size else {}
        if self.scan["kind"] in ("binary", "quantitative"):
            sample["case_control_study"] = self.scan["kind"] == "binary"
        scale = f", scale {self.scan['scale']}" if self.scan["scale"] else ""
        origin = f"Study {self.study}, model {model}{scale}."
        remarks = [origin, *(["The data is simulated."] if self.scan["is_simulated"] else [])]
        assembly = normalize_build_name(build) if is_known_build(build) else get_stated_build(build)
        published_on: date = self.scan["published_on"]
        metadata = {
            "author_notes": " ".join([*remarks, *self.notes]),
            "date_metadata_last_modified": published_on,
            "trait_description": [self.trait],
            "genome_assembly": assembly or "NR",  # the Catalog's code for "not reported"
            "coordinate_system": "NR" if self.scan["position_unit"] == "cM" else "1-based",
            "samples": [sample],
            "data_file_name": data_file_name,
            "file_type": "GWAS-SSF v1.0",
            "data_file_md5sum": hashlib.file_digest(data_stream, "md5").hexdigest(),
            "is_harmonised": False,
        }
        return yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True).encode()


def build_file_name(study: str, trait: str, build: str | None) -> str:
    """Return a portable file name. It includes the build, which the data file does not state.

    Args:
        study: The study key.
        trait: The trait name.
        build: The genome build, if it is known.
    """
    components = [study[:_MAX_NAME_COMPONENT_LENGTH], trait[:_MAX_NAME_COMPONENT_LENGTH], build]
    stem = "-".join(component for component in components if component)
    return re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII) + ".tsv.gz"


def prepare_gwas_ssf(
    connection: duckdb.DuckDBPyConnection, study: str, trait: str
) -> GwasSsfExport:
    """Select the associations that have a p-value, and check them as the GWAS Catalog does.

    A human scan loses the few rows that the Catalog would reject. If they are over 5% of its rows,
    all are kept, since the file is then of more use outside the Catalog.

    Args:
        connection: A connection to a catalog.
        study: The study key.
        trait: The trait name.

    Raises:
        InterlociError: If the trait has no associations.
    """
    scans = dict(connection.execute(_SCANS_QUERY, [study]).fetchall())
    if trait not in scans:
        suggestion = suggest_closest_name(trait, list(scans))
        raise InterlociError(f"`{study}` has no associations for `{trait}`.{suggestion}")
    scan = scans[trait]
    is_human = (scan["species"] or infer_species_name(scan["build"])) == HUMAN
    # With a genetic map, `base_pair_location` is in millionths of a centimorgan.
    extra_columns = ", 'cM' AS position_unit" if scan["position_unit"] == "cM" else ""
    query = _ASSOCIATIONS_QUERY.format(extra_columns=extra_columns)
    parameters = {"study": study, "trait": trait, "is_human": is_human}
    is_valid = " AND ".join(_REQUIREMENTS.values())
    counts = ", ".join(f"count(*) FILTER ({test})" for test in (is_valid, *_REQUIREMENTS.values()))
    ((sample_size, chromosomes, row_count, valid_count, *passing_counts),) = connection.execute(
        f"SELECT max(n), list(DISTINCT chromosome) FILTER ({is_valid}), count(*), {counts} "
        f"FROM ({query})",
        parameters,
    ).fetchall()
    faults = "; ".join(
        f"{row_count - count:,} have {fault}"
        for fault, count in zip(_REQUIREMENTS, passing_counts, strict=True)
        if count < row_count
    )
    notes, obstacles = [], []
    if not is_human:
        obstacles.append("the study's `build` or `species` is not human")
    elif row_count - valid_count > _MAX_OMITTED_FRACTION * row_count:
        obstacles.append(f"of {row_count:,} rows, {faults}")
    elif faults:
        query = f"FROM ({query}) WHERE {is_valid}"
        notes.append(f"Left out {row_count - valid_count:,} rows that GWAS-SSF forbids: {faults}.")
        row_count = valid_count
    if is_human and row_count < _MIN_CATALOG_ROW_COUNT:
        obstacles.append(f"it has fewer than {_MIN_CATALOG_ROW_COUNT:,} rows")
    if is_human and chromosomes and chromosomes != ["23"] and _HUMAN_AUTOSOMES - {*chromosomes}:
        obstacles.append("it lacks some autosomes")
    if obstacles:
        notes.append(f"The GWAS Catalog would not accept this file: {'; '.join(obstacles)}.")
    return GwasSsfExport(study, trait, scan, query, parameters, sample_size, notes)
