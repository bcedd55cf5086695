"""Cell size and shape after gene silencing (Wang et al., Nat Cardiovasc Res 4:740, 2025)."""
