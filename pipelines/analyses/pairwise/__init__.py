"""The exhaustive scan of variant pairs."""
