"""presence.csv: when each person enrols and vanishes, and how often they open the app."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from horoball_readers.documents import LOG, Report, bad_file, quote
from horoball_readers.tables import read_table
from horoball_simulator.life.inputs.cells import parse_chance, parse_day

NEVER = 2**31 - 2
"""A day that no life reaches."""
_COLUMNS = ("person_id", "first_day", "last_day", "online")


@dataclass(frozen=True, slots=True)
class Stay:
    """One person's time in the deployment. By default they are there every day."""

    first_day: int = 0
    last_day: int = NEVER
    online: float = 1.0
    """The chance that they open the app on each day after the first."""


def read_presence(path: Path, person_ids: Sequence[str], report: Report = LOG) -> tuple[Stay, ...]:
    """Return the stay of each of these people, in their order. The file must list each exactly once."""
    known, lines, stays = frozenset(person_ids), dict[str, int](), dict[str, Stay]()
    for line, (person_id, first, last, online) in read_table(path, *_COLUMNS, report=report).select(
        *_COLUMNS
    ):
        if person_id not in known:
            raise bad_file(
                path, line, f"neither people.csv nor interests.csv has a person {quote(person_id)}."
            )
        if lines.setdefault(person_id, line) != line:
            raise bad_file(path, line, f"{quote(person_id)} is already listed on line {lines[person_id]}.")
        stays[person_id] = stay = Stay(
            parse_day(path, line, "first_day", first),
            parse_day(path, line, "last_day", last) if last else NEVER,
            parse_chance(path, line, "online", online),
        )
        if stay.last_day < stay.first_day:
            raise bad_file(path, line, f"last_day ({stay.last_day}) is before first_day ({stay.first_day}).")
    if missing := [person_id for person_id in person_ids if person_id not in stays]:
        others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise bad_file(path, None, f"it leaves out {quote(missing[0])}{others}. Everyone needs a row.")
    return tuple(stays[person_id] for person_id in person_ids)
