"""Readers of raw phenotypes (waveforms, MRI scans, microscopy, cells), and of saved networks."""
