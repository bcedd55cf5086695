"""Access by study: which studies a viewer may see, and a snapshot that holds only those."""
