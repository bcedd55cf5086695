"""Page elements that several views render."""
