"""Where the time of a run on the embedded model goes, from llama.cpp's own timings.

    python tests/benchmarks/embedded.py [overrides, by default experiment=quick]

It runs in a new output folder, so nothing is cached and MLflow's store has to be made.
"""

import sys
import tempfile
import time
from collections import Counter

from identity_eval.api import main
from identity_eval.models.direct import DirectTransport


def measure(words):
    totals, chat = Counter(), DirectTransport.chat

    async def timed(*arguments):
        response = await chat(*arguments)
        totals.update(response["timings"], calls=1)
        return response

    DirectTransport.chat = timed
    started = time.perf_counter()
    main(words)
    seconds = time.perf_counter() - started
    reading, writing = totals["prompt_ms"] / 1000, totals["predicted_ms"] / 1000
    print(f"\n{totals['calls']} calls in {seconds:.0f} s")
    print(
        f"read {totals['prompt_n']:,} tokens in {reading:.0f} s, {totals['prompt_n'] / reading:.1f} a second"
    )
    print(f"reused {totals['cache_n']:,} tokens of prefix")
    print(
        f"wrote {totals['predicted_n']:,} tokens in {writing:.0f} s, {totals['predicted_n'] / writing:.1f} a second"
    )
    print(f"guessed {totals['draft_n']:,} tokens ahead, {totals['draft_n_accepted']:,} of them rightly")
    print(f"all else: {seconds - reading - writing:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure([f"output_dir={folder}", *(sys.argv[1:] or ["experiment=quick"])])
