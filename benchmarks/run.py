"""The whole surface, and then every comparison against a peer. It takes about ten minutes."""

from importlib import import_module
from pathlib import Path

import surface
from harness import print_table

if __name__ == "__main__":
    # First, since a process inherits its parent's peak memory.
    surface.main()
    print()
    modules = sorted(path.stem for path in Path(__file__).parent.glob("bench_*.py"))
    print_table(
        measurement for name in modules for measurement in import_module(name).run_benchmarks()
    )
