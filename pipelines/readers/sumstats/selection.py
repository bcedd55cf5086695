"""Selection of one test's and one phenotype's rows, in a file that has a column for either."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.readers.files import InputFile
from pipelines.readers.sumstats.dialects import SumstatsFile
from pipelines.readers.sumstats.outcomes import RowOutcomes

OTHER_TEST_REASON = "it is for another test, such as a covariate's"
OTHER_PHENOTYPE_REASON = "it is for another phenotype"
UNSELECTED_REASONS = (OTHER_TEST_REASON, OTHER_PHENOTYPE_REASON)

# The tests of a variant alone, in order of preference. regenie's `-CONDTL` only adds a covariate.
_ADDITIVE_TESTS = ("ADD", "ADD-CONDTL")
_GENETIC_TEST = re.compile(r"(DOM|REC|HET)(-CONDTL)?")
_INTERACTION_MODEL_TEST = re.compile(r".*-INT_.*")
_MAX_LISTED_VALUES = 8


@dataclass(frozen=True)
class RowSelection:
    """The rows of a file to keep.

    Attributes:
        test: The upper-case name of the test, or None if the file has no such column.
        phenotype: The phenotype, or None if the file has no such column.
        is_phenotype_named: Whether the options name it. If not, the file must have no other.
    """

    test: str | None
    phenotype: str | None
    is_phenotype_named: bool

    @property
    def notes(self) -> list[str]:
        """Sentences that name a test other than the additive one, and the phenotype."""
        notes = []
        if self.test not in (None, "ADD"):
            notes.append(f"The test is {self.test}.")
        if self.test and _GENETIC_TEST.fullmatch(self.test):
            notes.append("Its effects are not per copy of the allele.")
        if self.phenotype:
            notes.append(f"The phenotype is {self.phenotype}.")
        return notes

    def reject_other_rows(
        self, file: InputFile, cells: dict[str, pa.Array], outcomes: RowOutcomes
    ) -> None:
        """Reject the rows of other tests and phenotypes.

        Args:
            file: The file, for messages.
            cells: Text by role, shape (n_rows,).
            outcomes: Updated with the rejected rows.

        Raises:
            InterlociError: If the test is a main effect of an interaction model, or the file has
                several phenotypes and none is named.
        """
        if self.phenotype is not None:
            is_other = pc.not_equal(cells["phenotype"], self.phenotype)
            is_another = pc.and_(is_other, pc.not_equal(cells["phenotype"], ""))
            if not self.is_phenotype_named and pc.any(is_another).as_py():
                names = dict.fromkeys([self.phenotype, *cells["phenotype"].unique().to_pylist()])
                raise file.make_error(
                    f"it has several phenotypes ({_format_values(list(names))}). Set `sample` to "
                    "the one to import."
                )
            outcomes.reject_rows(OTHER_PHENOTYPE_REASON, is_other.to_numpy(zero_copy_only=False))
        if self.test is not None:
            tests = pc.utf8_upper(cells["test"])
            # PLINK's ADD keeps its name when a term such as ADDxAGE joins the model.
            has_product_term = pc.any(pc.starts_with(tests, f"{self.test}X")).as_py()
            if has_product_term or self.test.endswith("-INT_SNP"):
                raise _make_conditional_error(file, self.test)
            is_other = pc.not_equal(tests, self.test)
            outcomes.reject_rows(OTHER_TEST_REASON, is_other.to_numpy(zero_copy_only=False))


def select_rows(spec: SumstatsFile, file: InputFile, cells: dict[str, pa.Array]) -> RowSelection:
    """Choose the test and the phenotype, from the options or else from the first rows.

    Args:
        spec: The file's options.
        file: The file, for messages.
        cells: The text of the first rows, by role.

    Raises:
        InterlociError: If the file has several tests and no marginal one is the clear default.
    """
    test = None
    if "test" in cells:
        tests = pc.utf8_upper(cells["test"]).unique().to_pylist()
        test = spec.test.upper() if spec.test else _select_default_test(file, tests)
    if "phenotype" not in cells:
        return RowSelection(test, None, is_phenotype_named=False)
    phenotypes = [name for name in cells["phenotype"].unique().to_pylist() if name] or [""]
    named = spec.sample or (spec.trait if spec.trait in phenotypes else None)
    return RowSelection(test, named or phenotypes[0], is_phenotype_named=named is not None)


def _select_default_test(file: InputFile, tests: list[str]) -> str:
    for test in _ADDITIVE_TESTS:
        if test in tests:
            return test
    marginal_tests = [test for test in tests if not _INTERACTION_MODEL_TEST.fullmatch(test)]
    if not marginal_tests:
        raise _make_conditional_error(file, "main effect")
    candidates = [test for test in tests if _GENETIC_TEST.fullmatch(test)] or marginal_tests
    if len(candidates) > 1:
        raise file.make_error(
            f"it has no ADD rows, and several other tests ({_format_values(candidates)}). Set "
            "`test` to the one to import."
        )
    return candidates[0]


def _make_conditional_error(file: InputFile, test: str) -> Exception:
    return file.make_error(
        f"its {test} rows come from a model with an interaction term. They give the effect where "
        "the other variable is 0, which is not a marginal effect. Import a run without the "
        "interaction."
    )


def _format_values(values: list[str]) -> str:
    listed = ", ".join(values[:_MAX_LISTED_VALUES])
    return f"{listed}, ..." if len(values) > _MAX_LISTED_VALUES else listed
