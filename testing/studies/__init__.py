"""Small simulated studies, written as users' files."""
