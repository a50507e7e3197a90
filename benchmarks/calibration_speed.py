"""The time and peak memory of `auctionlab calibrate`, by the size of the log.

python benchmarks/calibration_speed.py [--rows 10000000] [--advertisers 1000]
"""

import sys
from argparse import ArgumentParser
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from timing import command, empty_cache

DAYS, CANDIDATES, SLOTS = 10, 10, 3


def write_log(path: Path, rows: int, advertisers: int, winners: bool) -> int:
    """Returns how many rows it came to."""
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    from foreign_log import foreign_log

    daily = rows // DAYS // (SLOTS if winners else CANDIDATES)
    log = foreign_log(DAYS, daily, advertisers, SLOTS + 2 if winners else CANDIDATES)
    log = log[log.position.notna()] if winners else log
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.Table.from_pandas(log, preserve_index=False), path)
    else:
        log.to_parquet(path, index=False)
    return len(log)


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--advertisers", type=int, default=1000)
    given = parser.parse_args(arguments)
    cases = [
        ("log.parquet", given.rows // 4, []),
        ("log.parquet", given.rows, []),
        ("log.csv", given.rows, []),
        ("winners.parquet", given.rows, []),
        ("log.parquet", given.rows, ["--replay"]),
    ]
    for name, rows, options in cases:
        with empty_cache() as folder:
            rows = write_log(folder / name, rows, given.advertisers, name.startswith("winners"))
            seconds, peak = command("calibrate", folder / name, *options)
        print(
            f"{' '.join([name, *options]):24}{rows:>12,} rows: {seconds:.0f} s, peak {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
