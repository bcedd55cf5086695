"""The workspace whose studies are in every state."""

from testing.fixtures import share_workspace
from testing.pages import MARKUP_NAME
from testing.studies.verdicts import add_verdict_study


@share_workspace
def mixed_states(lab):
    """A workspace whose studies are fresh, stale, failed, empty, invalid or named with markup."""
    lab.add_simulated_study("one")
    lab.add_simulated_study("stale", title=MARKUP_NAME)
    trait_file = lab.studies_directory / "stale.csv"
    trait_file.write_text(trait_file.read_text().replace("height", MARKUP_NAME))
    lab.refresh_without_dagster("stale")
    lab.edit_study("stale", gwas={"traits": ["absent"]})
    lab.add_simulated_study("failed", gwas={"traits": ["absent"]}, iform={"traits": ["height"]})
    lab.write_study("bare", title="Bare")
    lab.write_study("unreadable", titel="x")
    (lab.studies_directory / "genes.bed").write_text(
        f"1\t9000\t12000\t{MARKUP_NAME}\n2\t1\t9\tOTHER\n"
    )
    (lab.studies_directory / "weights.txt").write_text(
        "rsID effect_allele effect_weight\nv10 T 1\n"
    )
    optional_sections = {
        "genes": "genes.bed",
        "joint": {},
        "pairwise": {"marginal": True},
        "scores": {"weights": "weights.txt"},
    }
    lab.add_simulated_study("checked", qc={"min_call_rate": 0.99}, **optional_sections)
    (lab.studies_directory / "hits.txt").write_text(
        "SNP CHR BP EA OA Z\na 1 5 A G 6\nb 2 9 A G 1\nc 2 x A G 1\n"
    )
    lab.write_study("imported", sumstats={"trait": "y", "file": "hits.txt"})
    add_verdict_study(lab, "verdicts")
    for key in ("one", "stale", "failed", "bare", "unreadable", "checked", "imported", "verdicts"):
        lab.refresh_without_dagster(key)
