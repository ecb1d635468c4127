"""The stand-in lite runtime."""
