"""The stand-in toolkit."""
