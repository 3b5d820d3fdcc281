"""Runs traced graphs: on TensorFlow's executor at first, and compiled by XLA once they are hot."""
