"""Study files, file readers, the command line and the Dagster assets."""
