"""Cell morphology after gene silencing."""
