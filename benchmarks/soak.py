"""Kill a working service many times, and check what it kept: `python -m benchmarks.soak`."""

import argparse
import shutil

from tests.harness import ROOT
from tests.soak import soak

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shutil.rmtree(folder := ROOT / "build/soak", ignore_errors=True)
    folder.mkdir(parents=True)
    for name, count in sorted(soak(folder, arguments.kills, arguments.seed).items()):
        print(f"{count:6,} {name}")
    print("Every acknowledged write is there, nothing is half there, and no file is left over.")
