"""Reproducer folders: the form in which bugs are shipped, exported and imported."""
