"""The column `day` of interests.csv."""

import sys
from collections import defaultdict
from pathlib import Path

from horoball_readers.tables import read_table
from horoball_simulator.life.inputs.cells import parse_day


def read_interest_days(path: Path) -> dict[str, dict[str, int]]:
    """Return the first day of each interest, by person and category. An empty cell means from the start."""
    # What is skipped was reported with the population.
    table = read_table(path, "person_id", "category_id", "value", report=lambda _: None)
    if table.find("day") is None:
        return {}
    parsed, days = {"": 0}, defaultdict[str, dict[str, int]](dict)
    for line, (person_id, category_id, cell) in table.select("person_id", "category_id", "day"):
        if cell not in parsed:
            parsed[cell] = parse_day(path, line, "day", cell)
        own = days[person_id]
        own[sys.intern(category_id)] = min(parsed[cell], own.get(category_id, parsed[cell]))
    return dict(days)
