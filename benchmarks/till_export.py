"""Measure the CPU and the peak memory of reading a long till's export, up to the phones of a trial.

python benchmarks/till_export.py
python benchmarks/till_export.py --lines 500000

The export is invented. Each line has a time of its own, a product, decimal commas and a euro sign.
"""

import argparse
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from pathlib import Path

from horoball_readers.tills import read_till
from horoball_simulator.backtest.shop import split_shop

HEADER = "Receipt;Date;Customer no;Product;Department;Category;Subcategory;Qty;Unit price;Till\n"


def write_export(path: Path, lines: int) -> None:
    draw = random.Random(0).randrange
    days = [f"{date(2024, 1, 1) + timedelta(day):%d/%m/%Y}" for day in range(365)]
    with path.open("w", encoding="utf-8") as file:
        file.write(HEADER)
        for line in range(lines):
            moment = f"{days[line * 365 // lines]} {draw(24):02}:{draw(60):02}:{draw(60):02}"
            product = draw(40_000)
            levels = f"Department {product % 20};Category {product % 200};Subcategory {product % 2_000}"
            quantity = -1 if draw(100) == 0 else 1 + draw(3)
            price = f"{product % 90},{product % 97:02} €"
            file.write(
                f"{line};{moment};{draw(lines // 25):08};Product {product};{levels};{quantity};{price};3\n"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lines", type=int, default=5_000_000)
    lines = parser.parse_args().lines
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sales.csv"
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_export, path, lines).result()
        began = time.process_time()
        shop = split_shop(path, read_till(path, lambda _: None))
        seconds = time.process_time() - began
        size_mib = path.stat().st_size / 2**20
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"{lines:,} lines, {size_mib:,.0f} MiB, {shop.customers:,} customers")
    print(f"{seconds:.0f} CPU seconds, {peak:.2f} GiB at the peak")


if __name__ == "__main__":
    main()
