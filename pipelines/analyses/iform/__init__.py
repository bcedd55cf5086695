"""iFORM: forward selection of interactions."""
