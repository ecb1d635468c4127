"""Installing toolkit releases, each in a Python environment of its own."""
