"""Every analysis. A module here registers one by assigning an `Analysis` to `ANALYSIS`."""
