"""False positive rates and power under default settings, with one module of scenarios per area."""
