"""Simulated arrays with known answers."""
