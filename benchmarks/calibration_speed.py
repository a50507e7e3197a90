"""The time and peak memory of `auctionlab calibrate`, by the size of the log.

python benchmarks/calibration_speed.py [--rows 2500000 5000000 10000000] [--formats parquet csv]
"""

import os
import sys
import time
from argparse import ArgumentParser
from multiprocessing import get_context
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryDirectory

DAYS, CANDIDATES, SLOTS = 10, 10, 3


def write_log(path: Path, rows: int, advertisers: int, winners: bool) -> None:
    import pyarrow as pa
    import pyarrow.csv

    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    from foreign_log import foreign_log

    daily = rows // DAYS // (SLOTS if winners else CANDIDATES)
    log = foreign_log(DAYS, daily, advertisers, SLOTS + 2 if winners else CANDIDATES)
    log = log[log.position.notna()] if winners else log
    print(f"| {len(log):,} ", end="", flush=True)
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.Table.from_pandas(log, preserve_index=False), path)
    else:
        log.to_parquet(path, index=False)


def measure(log: Path, more: list[str]) -> str:
    command = [
        sys.executable,
        "-m",
        "auctionlab",
        "calibrate",
        str(log),
        "--out",
        str(log.parent / "fit"),
        *more,
    ]
    began = time.perf_counter()
    child = Popen(command, stdout=DEVNULL, stderr=DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"{seconds:.0f} | {cpu:.0f} | {usage.ru_maxrss * 1024 / 1e9:.2f}"


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_500_000, 5_000_000, 10_000_000])
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv"])
    parser.add_argument("--advertisers", type=int, default=1000)
    parser.add_argument("--winners", action="store_true", help="log only the ads that were shown")
    parser.add_argument("--replay", action="store_true")
    options = parser.parse_args()
    print("| Rows | Format | Seconds | CPU seconds | Peak GB |", flush=True)
    for suffix in options.formats:
        for rows in options.rows:
            with TemporaryDirectory() as scratch:
                path = Path(scratch, f"log.{suffix}")
                # In a process of its own, since a child's peak memory starts from its parent's.
                arguments = path, rows, options.advertisers, options.winners
                writer = get_context("spawn").Process(target=write_log, args=arguments)
                writer.start()
                writer.join()
                print(f"| {suffix} | {measure(path, ['--replay'] * options.replay)} |", flush=True)
