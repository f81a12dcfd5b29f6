"""Statistics that need the rows themselves, and so are taken while training."""
