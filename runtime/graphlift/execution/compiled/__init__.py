"""Turns a traced graph into a speculative XLA program for one set of input shapes.

source     which operations of the trace matter
lowering   interprets them into a `dataflow` graph of pure, statically shaped operations,
           with `control_flow`, `lists`, `padded`, `slices` and `variables` for what XLA lacks
simplify   rewrites each operation as it is added; `loops` and `batching` rewrite whole loops
schedule   decides which loop or branch each operation runs in, and `writer` writes that down
program    registers the result and runs it
"""
