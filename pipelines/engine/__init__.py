"""Planning and running refreshes: study files, fingerprints and the order of studies."""
