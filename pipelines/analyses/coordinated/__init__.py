"""Coordinated epistasis between polygenic scores."""
