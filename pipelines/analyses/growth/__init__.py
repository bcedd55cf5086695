"""Growth curves, whose parameters become traits."""
