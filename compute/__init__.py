"""The science: arrays and data frames in, data frames out."""
