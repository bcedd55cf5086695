"""What an analysis declares, what it receives when it runs, and its typed outputs."""
