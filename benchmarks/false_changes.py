"""How often the verdict rules call an intermittent crash fixed or regressed, in seeded simulations.

python -m benchmarks.false_changes [TRIALS]
"""

import random
import sys

from tests.support.intermittent import play


def main(trials: int) -> None:
    print("crash rate  immune parents  false changes  ends flaky  mean runs")
    for rate in (0.08, 0.15, 0.25):
        for clustering in (0.0, 0.4):
            seeded = random.Random(0)
            results = [play(seeded, [rate] * 4, clustering) for _ in range(trials)]
            false = sum(bool(changes) for _, changes, _ in results) / trials
            flaky = sum(status == "flaky" for status, _, _ in results) / trials
            runs = sum(count for _, _, count in results) / trials
            print(f"{rate:10.0%}  {clustering:14.0%}  {false:13.2%}  {flaky:10.2%}  {runs:9.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
