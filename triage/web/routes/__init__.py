"""The routes, a module for each page."""
