"""The metadata file that accompanies a GWAS-SSF file, `NAME-meta.yaml`."""

from pydantic import ConfigDict

from pipelines.readers.files import InputFile
from warehouse.common.yaml_files import ConfigModel, load_yaml
from warehouse.export.gwas_ssf import METADATA_SUFFIX


class _SsfSample(ConfigModel):
    """One group of a GWAS's samples. The Catalog writes `NR` for what was not reported."""

    model_config = ConfigDict(extra="ignore")

    sample_size: str | None = None
    case_control_study: str | None = None


class SsfMetadata(ConfigModel):
    """The keys of a metadata file that affect an import. The default states nothing."""

    model_config = ConfigDict(extra="ignore")

    genome_assembly: str | None = None
    coordinate_system: str | None = None
    samples: list[_SsfSample] | None = None

    @property
    def sample_size(self) -> int | None:
        """The total of all groups, if each has a size."""
        sizes = [sample.sample_size or "" for sample in self.samples or ()]
        return sum(map(int, sizes)) or None if all(size.isdecimal() for size in sizes) else None

    @property
    def is_case_control(self) -> bool:
        """Whether any group is of cases and controls."""
        return any(str(group.case_control_study).lower() == "true" for group in self.samples or ())


def find_metadata_file(file: InputFile) -> InputFile | None:
    """Return the metadata file beside `file`, which may have been compressed or unpacked since."""
    plain_name = file.path.name.removesuffix(".gz")
    names = (file.path.name, plain_name, f"{plain_name}.gz")
    candidates = (file.resolve_relative(name + METADATA_SUFFIX) for name in names)
    return next((candidate for candidate in candidates if candidate.path.is_file()), None)


def read_metadata(file: InputFile) -> SsfMetadata:
    """Read the metadata of the summary statistics `file`, if it has any.

    Raises:
        InterlociError: If the metadata file is invalid.
    """
    metadata_file = find_metadata_file(file)
    if metadata_file is None:
        return SsfMetadata()
    return load_yaml(metadata_file.path, SsfMetadata, label=metadata_file.label)
