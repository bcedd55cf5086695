"""Resolution of the `compute.device` setting."""

import subprocess
import sys

import pytest
import torch

from compute.device import selection
from compute.device.selection import DeviceChoice, resolve_device


@pytest.fixture(autouse=True)
def _empty_cache():
    resolve_device.cache_clear()
    yield
    resolve_device.cache_clear()


def set_device_count(monkeypatch, device_count):
    monkeypatch.setattr(selection, "count_cuda_devices", lambda: device_count)


def test_without_a_gpu_only_an_explicit_request_gets_a_note(monkeypatch):
    set_device_count(monkeypatch, 0)
    assert resolve_device("cpu") == resolve_device("auto") == DeviceChoice("cpu")
    assert resolve_device("cuda").name == "cpu"
    assert "no NVIDIA driver reports a GPU" in resolve_device("cuda").note


def test_a_usable_gpu_is_chosen_unless_the_setting_is_cpu(monkeypatch):
    set_device_count(monkeypatch, 1)
    monkeypatch.setattr(selection, "probe_cuda_device", lambda: None)
    assert resolve_device("auto") == resolve_device("cuda") == DeviceChoice("cuda")
    assert resolve_device("cpu") == DeviceChoice("cpu")


def test_the_default_setting_gives_a_gpu_to_the_networks_alone(monkeypatch):
    set_device_count(monkeypatch, 1)
    monkeypatch.setattr(selection, "probe_cuda_device", lambda: None)
    assert resolve_device("networks", for_network=True) == DeviceChoice("cuda")
    assert resolve_device("networks") == DeviceChoice("cpu")


def raise_driver_error():
    raise RuntimeError("The NVIDIA driver on your system is too old.\nPlease update it.")


@pytest.mark.parametrize(
    ("cuda_version", "get_memory", "expected_reason"),
    [
        (None, None, "built without CUDA"),
        ("13.0", lambda: (1 << 30, 80 << 30), "has 1.0 GiB of free memory"),
        ("13.0", raise_driver_error, "(The NVIDIA driver on your system is too old)"),
    ],
)
def test_an_unusable_gpu_falls_back_to_the_cpu_with_a_note(
    monkeypatch, cuda_version, get_memory, expected_reason
):
    set_device_count(monkeypatch, 1)
    monkeypatch.setattr(torch.version, "cuda", cuda_version)
    monkeypatch.setattr(torch.cuda, "mem_get_info", get_memory)
    choice = resolve_device("auto")
    assert choice.name == "cpu"
    assert expected_reason in choice.note


def test_an_unknown_setting_is_rejected():
    with pytest.raises(ValueError, match=r"`compute\.device` is 'gpu'"):
        resolve_device("gpu")


def test_torch_is_not_imported_without_a_gpu():
    if selection.count_cuda_devices() > 0:
        pytest.skip("This machine has a GPU.")
    script = """
import sys
import numpy as np
from compute.core.chunks import Runner
from compute.pairwise import scan_pairs
from testing.gwas import fit_pair_model, run_gwas
rng = np.random.default_rng(0)
dosages, trait = rng.binomial(2, 0.4, (5, 50)), rng.normal(size=50)
run_gwas(dosages, trait, runner=Runner(device="auto"))
scan_pairs(*fit_pair_model(dosages, trait), np.arange(5), runner=Runner(device="auto"))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
