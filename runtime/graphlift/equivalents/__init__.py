"""Library functions, written again in plain Python.

The originals are in C, or build graphs of their own. These are converted like the user's code, so they work on
whatever a tensor decides. `operators/overloads/substitutes.py` says when most are called.
"""
