"""Showing users what a function became, and why."""
