"""Turns a traced graph into a speculative XLA program for one set of input shapes.

source       which operations of the trace matter
lowering     interprets them into a `dataflow` graph of pure, statically shaped operations, with `control_flow`,
             `lists`, `padded`, `shapes`, `slices` and `variables` for what XLA lacks; `sizes` supplies capacities
simplify     rewrites each operation as it is added; `loops` and `batching` rewrite whole loops
fast_forms   replaces what XLA compiles badly, as `elementary` does for float64 functions
schedule     decides which loop or branch each operation runs in; `writer` and `kernels` write that down
translation  runs all of the above, and `program` registers and calls the result
islands      does the same for the numeric parts of a graph that cannot be compiled whole
"""
