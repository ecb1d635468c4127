"""A stand-in for rknn-toolkit 1.x, its lite runtime and a board, written from the vendor's manuals. For tests only.

`wheels.py` packs it, with a `release.py` that names its version. What runs on a board must run on Python 3.5.
"""
