"""The `lv_mass:` section, from MRI files to traits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compute.lv_mass.simulate import simulate_heart
from testing.studies.signals import write_cardiac_scans, write_nifti_scan

PATTERNS = {"images": "mri/{sample}/sa.nii", "segmentations": "mri/{sample}/seg.nii.gz"}


def read_traits(lab, study="s"):
    """Return the trait values of `study`, with one row per sample."""
    rows = lab.query_private_frame(f"FROM private.phenotypes WHERE study = '{study}'")
    return rows.pivot(index="sample", columns="trait", values="value")


def test_real_masks_give_reference_masses_and_an_invalid_one_is_rejected(lab, data):
    directory = data / "cardiac-mri" / "{sample}"
    files = {"images": "sa_ED.nii.gz", "segmentations": "seg_sa_ED.nii.gz"}
    ids = [f"SCD0000{index}01" for index in range(1, 6)]
    body = {"Height (m)": [1.8, 1.7, 1.6, None, 1.7], "weight": [80, 70, 60, 70, 70]}
    pd.DataFrame(body, pd.Index(ids, name="id")).to_csv(lab.studies_directory / "body.csv")
    section = {key: str(directory / name) for key, name in files.items()}
    lab.write_study("s", lv_mass=section, covariates="body.csv")
    assert "does not enclose" in lab.run_command("check")
    assert lab.refresh_without_dagster("s") == []
    actual = read_traits(lab)
    assert list(actual["lvm"]) == pytest.approx([118.17, 143.45, 133.55, 116.41], abs=0.006)
    assert list(actual["lvedv"]) == pytest.approx([195.76, 246.83, 233.93, 206.30], abs=0.006)
    assert actual["lvmi"].iloc[0] == pytest.approx(118.17 / 1.9964, abs=0.01)
    assert actual["lvmi"].count() == 3
    assert list(lab.query_private_frame("FROM private.rejections")["sample"]) == ids[4:]
    assert "SCD" not in str(lab.query_rows("FROM runs") + lab.query_rows("FROM notes"))

    pd.DataFrame({"height": 68, "weight": 160}, pd.Index(ids, name="id")).to_csv(
        lab.studies_directory / "body.csv"
    )
    assert "centimetres" in str(lab.refresh_without_dagster("s")[0])


def test_each_invalid_mask_reports_its_fault():
    mask = simulate_heart(np.random.default_rng(0))[1]

    def find_fault(voxels, label):
        labels = mask.labels.copy()
        labels[voxels] = label
        return replace(mask, labels=labels).qc_failure

    left_wall = (mask.labels == 2) & (np.arange(80) < np.argwhere(mask.labels)[:, 2].mean())
    assert mask.qc_failure is None
    assert "lacks" in find_fault(mask.labels == 1, 0)
    assert "under 5 slices" in find_fault(np.s_[4:], 0)
    assert "missing" in find_fault(3, 0)
    assert "pieces" in find_fault(np.s_[:, 2:12, 2:12], 2)
    assert "edge" in find_fault(np.s_[0, 0, 0], 2)
    assert "enclose" in find_fault(left_wall, 0)
    is_cavity, slice_index = mask.labels == 1, np.arange(7)[:, None, None]
    assert "cavity is missing" in find_fault(is_cavity & (slice_index > 2), 2)
    assert "cavity is missing" in find_fault(is_cavity & (slice_index == 3), 0)
    assert "enclose" in find_fault((mask.labels == 2) & (slice_index == 0), 0)
    assert "neighbours" in find_fault(
        np.s_[3, 10:70, 10:70], np.where(is_cavity, 1, 2)[3, 10:70, 10:70]
    )
    assert "voxel size" in replace(mask, spacing=np.array([1, 2, 2])).qc_failure
    assert "voxel size" in replace(mask, spacing=np.ones(3)).qc_failure


def test_mass_is_independent_of_encoding_and_a_corrupt_file_is_rejected(lab):
    mask, directory = simulate_heart(np.random.default_rng(0))[1], lab.studies_directory / "mri"
    labels = np.array([0, 3, 2], np.uint8)[mask.labels]
    systole = np.where(np.arange(7)[:, None, None] > 4, 0, labels)
    write_nifti_scan(
        directory / "cine/seg.nii.gz", np.array([systole, labels, systole]), mask.spacing
    )
    write_nifti_scan(directory / "metres/seg.nii.gz", labels * 1.0, mask.spacing / 1000, "meter")
    write_nifti_scan(directory / "transposed/seg.nii.gz", labels.T, mask.spacing[::-1])
    truncated_file = directory / "cut/seg.nii.gz"
    write_nifti_scan(truncated_file, labels, mask.spacing)
    truncated_file.write_bytes(truncated_file.read_bytes()[:300])
    section = {"segmentations": PATTERNS["segmentations"], "labels": {"cavity": 3}}
    lab.write_study("s", lv_mass=section)
    assert lab.refresh_without_dagster("s") == []
    actual = lab.query_private_frame("FROM private.ventricles ORDER BY sample")
    assert list(actual["mass_g"]) == pytest.approx([mask.mass] * 3)
    assert list(actual["frame"]) == [1, 0, 0]
    assert ("a file is damaged", 1) in lab.query_rows("SELECT outcome, n FROM derived_counts")


def test_network_segments_unlabelled_scans_only_if_it_passes_its_check(lab):
    true_masses = write_cardiac_scans(lab.studies_directory / "mri", 20, segmented_count=16)
    lab.write_study("s", lv_mass=PATTERNS | {"width": 8, "steps": 400})
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows(
        "SELECT myocardium_dice >= 0.9, n_training, n_held_out FROM lv_networks"
    ) == [(True, 13, 3)]
    assert list(read_traits(lab)["lvm"]) == pytest.approx(list(true_masses), rel=0.15)

    lab.run_command("weights", "s", "lv_mass", lab.studies_directory / "net.safetensors")
    lab.write_study("s", lv_mass=PATTERNS | {"weights": "net.safetensors"})
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT n_held_out FROM lv_networks") == [(3,)]
    new_masses = write_cardiac_scans(lab.studies_directory / "new", 3, segmented_count=0, seed=1)
    lab.write_study("t", lv_mass={"images": "new/{sample}/sa.nii"})
    assert "ships no weights" in str(lab.refresh_without_dagster("t")[0])
    lab.write_study("t", lv_mass={"images": "new/{sample}/sa.nii", "weights": "net.safetensors"})
    assert lab.refresh_without_dagster("t") == []
    assert list(read_traits(lab, "t")["lvm"]) == pytest.approx(list(new_masses), rel=0.15)

    lab.write_study("s", lv_mass=PATTERNS | {"width": 2, "steps": 2})
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT passed FROM lv_networks WHERE study = 's'") == [(False,)]
    assert len(read_traits(lab)) == 16
