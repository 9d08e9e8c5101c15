"""The soak: `python -m tests.durability`. Half its rounds are on SQLite, half on PostgreSQL."""

import sys
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.durability import faults
from tests.durability.drill import drill
from tests.durability.outsiders import batch


def soak(rounds, random, *, on_servers):
    kinds = faults.ON_SERVERS if on_servers else faults.EMBEDDED
    plan = (kinds * rounds)[:rounds]
    random.shuffle(plan)
    with TemporaryDirectory() as folder, drill(Path(folder), on_servers=on_servers) as running:
        for number, fault in enumerate(plan, 1):
            print(f"{time.strftime('%X')} round {number}: {fault.__name__}", file=sys.stderr)
            time.sleep(random.random())
            fault(running)
            running.await_recovery()
        running.settle()
        broken, batches = running.broken_promises(), running.gateway.accepted
        print("PostgreSQL and Redis" if on_servers else "SQLite and the embedded broker")
        print(f"  {rounds} rounds: {dict(Counter(fault.__name__ for fault in plan))}")
        print(f"  {batches * len(batch(0)):,} readings and {batches:,} alerts were promised")
        print(*(f"  {kind}: {count}" for kind, count in broken.items()), sep="\n", flush=True)
    return sum(broken.values())


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, half = Random(options.seed), options.rounds // 2
    broken = soak(half, random, on_servers=False)
    broken += soak(options.rounds - half, random, on_servers=True)
    sys.exit(bool(broken))
