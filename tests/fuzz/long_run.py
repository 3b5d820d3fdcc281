"""Check many generated programs against eager, and count the refusals."""

import argparse
import collections
import multiprocessing
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

# XLA never frees what it compiles, so each batch has a process of its own.
BATCH = 100


def run_batch(number, has_gradients):
    from fuzz.compare import check
    from fuzz.gradient_programs import PRELUDE as GRADIENT_PRELUDE
    from fuzz.gradient_programs import gradient_programs
    from fuzz.programs import EPILOGUE, PRELUDE, programs
    from hypothesis import HealthCheck, Phase, given, seed, settings

    verdicts = {}

    @seed(number)
    @settings(
        max_examples=BATCH,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(gradient_programs() if has_gradients else programs())
    def run(source):
        body = source.removeprefix(PRELUDE).removeprefix(GRADIENT_PRELUDE).removesuffix(EPILOGUE)
        if body not in verdicts:
            try:
                refusal = check(source)
                verdicts[body] = f"refused: {str(refusal).splitlines()[0]}" if refusal else "same"
            except Exception:
                verdicts[body] = "DIFFERENT"
                print(f"{body}{traceback.format_exc(limit=-3)}", flush=True)

    run()
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=10_000, help="how many distinct programs to check")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first batch")
    parser.add_argument("--gradients", action="store_true", help="generate programs that are mostly about gradients")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    verdicts, next_seed = {}, args.seed
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow", "hypothesis"])
    with ProcessPoolExecutor(args.jobs, context, max_tasks_per_child=1) as pool:
        while len(verdicts) < args.programs:
            seeds = range(next_seed, next_seed + args.jobs)
            for batch in pool.map(run_batch, seeds, [args.gradients] * args.jobs):
                verdicts |= batch
            next_seed += args.jobs
            kinds = collections.Counter(verdict.partition(":")[0] for verdict in verdicts.values())
            print(f"{len(verdicts)} programs: {dict(kinds)}", flush=True)
    for verdict, count in collections.Counter(verdicts.values()).most_common():
        print(f"{count:7} {verdict}")
    sys.exit("DIFFERENT" in verdicts.values())


if __name__ == "__main__":
    main()
