"""Programs that run in an environment of their own, and so import nothing from this package."""
