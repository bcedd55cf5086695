"""Analyses that read and store a study's input files."""
