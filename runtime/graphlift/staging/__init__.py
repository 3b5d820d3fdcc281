"""Building a graph while Python runs: staged values, the journal of places, branches and loops."""
