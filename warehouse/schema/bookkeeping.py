"""The studies, and the state and provenance of their analyses.

These tables are rebuilt from the manifest with every snapshot.
"""

from datetime import datetime

from warehouse.schema.base import TEXT_LIST, BaseTable, StudyTable, column, key

_RUN_ID = "ID of the latest run whose results are published."
_REFRESHED_AT = "Time at which the published results were computed."
_REASON = "Reason why the state is not `fresh`."
_ANALYSIS = "Name of the analysis, such as `genotypes`, `qc` or `gwas`."
_PATH = "Path of the file, relative to `store/parts`."


class Studies(StudyTable, table=True):
    """One row per study."""

    title: str = column("The study file's `title`, or else the study key.")
    description: str | None = column("The study file's `description`.")
    build: str | None = column("Genome build. Positions are comparable only within one build.")
    genome: str | None = column(
        "Normalised name of the genome build; for example, hg19 is `GRCh37`."
    )
    species: str | None = column(
        "The study file's `species`, or else the species of the genome build; NULL if unknown."
    )
    simulated: bool = column("Whether the study file declares its data to be simulated.")
    n_samples: int | None = column(
        "Number of genotyped samples; or else of samples with traits; or else the sample size of "
        "imported summary statistics."
    )
    n_variants: int | None = column(
        "Number of stored variants, or of variants in the largest imported scan."
    )
    ploidy: int | None = column("Ploidy of the genotypes, 1 or 2; NULL if the study has none.")
    position_unit: str | None = column(
        "Unit of `pos`: `bp`, or `cM` if it is centimorgans times 1,000,000."
    )
    n_traits: int | None = column("Number of supplied or imported traits.")
    refreshed_at: datetime | None = column("Time at which the study's newest result was computed.")


class Analyses(StudyTable, table=True):
    """The state of each analysis, as of its study's last refresh."""

    analysis: str = key(_ANALYSIS)
    step: int = column("Position of the analysis in execution order, from 1.")
    state: str = column(
        "`fresh`; `stale` if the published results are from earlier inputs or settings; or "
        "`failed` if there are no results."
    )
    reason: str | None = column(_REASON)
    run_id: str | None = column(_RUN_ID)
    refreshed_at: datetime | None = column(_REFRESHED_AT)


class Comparisons(BaseTable, table=True):
    """The state of each cross-study comparison, such as a replication or a meta-analysis."""

    name: str = key("Name of the comparison.")
    studies: list[str] = column("Keys of the studies that it reads.", type=TEXT_LIST)
    state: str = column("`fresh`, `stale` or `failed`, as in `analyses`.")
    reason: str | None = column(_REASON)
    run_id: str | None = column(_RUN_ID)
    refreshed_at: datetime | None = column(_REFRESHED_AT)
    version: str | None = column("Software version, as in `runs`.")
    tables: list[str] | None = column("Names of the tables in which it has rows.", type=TEXT_LIST)


class Runs(StudyTable, table=True):
    """The run behind each published result, and the ten latest attempts of each analysis."""

    run_id: str = key("Dagster's run ID for the refresh.")
    analysis: str = key(_ANALYSIS)
    status: str = column("`succeeded` or `failed`.")
    settings: str = column("JSON object of every setting that was used, including defaults.")
    input_hashes: str = column(
        "JSON object of the SHA-256 hash of each input file, direct or indirect."
    )
    version: str = column(
        "Interloci's version, followed by `+` and a digest of the analysis's code."
    )
    started_at: datetime = column("Time at which the analysis started.")
    seconds: float = column("Duration in seconds.")
    error: str | None = column(
        "Error message of a failed run. Details that may identify samples appear only in the "
        "terminal."
    )


class Checks(StudyTable, table=True):
    """Sanity checks of the published results. Dagster also reports them as asset checks."""

    analysis: str = key(_ANALYSIS)
    name: str = key("Name of the check.")
    passed: bool = column(
        "Whether the check passed. A failure calls for review, but does not withhold results."
    )
    detail: str = column("Description of the outcome.")


class Notes(StudyTable, table=True):
    """Notes on what an analysis repaired, dropped or skipped."""

    analysis: str = key(_ANALYSIS)
    number: int = key("Position of the note among the analysis's notes, from 1.")
    trait: str | None = column("Trait that the note concerns, if there is only one.")
    note: str = column("Text of the note.")


class Parts(StudyTable, table=True):
    """The public Parquet files (parts) that each analysis wrote."""

    analysis: str = key(_ANALYSIS)
    table_name: str = key("Table whose rows the file holds.")
    path: str = key(_PATH)
    n_rows: int = column("Number of rows.")
    n_bytes: int = column("File size in bytes.")
    run_id: str = column("ID of the run that wrote the file. Later runs reuse unchanged traits.")


class SnapshotFiles(BaseTable, table=True):
    """The files that this snapshot's views read.

    A file is either a part, or a compacted file that merges the small parts of many studies.
    """

    __tablename__ = "snapshot_files"

    path: str = key(_PATH)


class SnapshotInfo(BaseTable, table=True):
    """One row that describes this snapshot of the warehouse."""

    __tablename__ = "snapshot"

    format_version: int = key("Version of the storage format.")
    published_at: datetime = column("Time at which the snapshot was published.")
    significant_only: bool | None = column(
        "True in a file from `interloci export --significant`; otherwise NULL."
    )
