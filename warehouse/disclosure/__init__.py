"""Disclosure control: the rules by which the published tables of a human study hide one person."""
