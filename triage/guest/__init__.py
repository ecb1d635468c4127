"""What runs inside a toolkit's own Python, confined. Imports nothing from the rest of triage."""
