"""Tests of interactions that someone named in advance, or that another program found."""
