"""Turning files and threads into reports."""
