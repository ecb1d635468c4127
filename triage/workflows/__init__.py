"""Add, rerun, minimize and the rest: the one implementation behind every front end."""
