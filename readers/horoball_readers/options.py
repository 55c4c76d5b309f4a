"""What a user may state about a file, in place of what a reader would assume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from horoball.errors import InvalidError

SKIP = "skip"
"""The role of a column that is to be neither read nor questioned."""


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a user states about a file. Each field is the command line's option of the same name."""

    encoding: str | None = None
    separator: str | None = None
    """The character between a row's cells."""
    sheet: str | None = None
    """The title of the sheet to read, in a workbook."""
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of the columns that play each role, such as "id". Only "level" and "skip" take several."""
    path_separator: str | None = None
    """The text between the names of a category's path."""
    date_order: str | None = None
    """The order of day, month and year in a date: "dmy", "mdy" or "ymd"."""
    decimal: str | None = None
    """The mark before a number's fraction: a point or a comma."""
    are_offered: bool = True
    """Whether the user has a way to give these options. If not, no message names one."""

    def check_roles(self, roles: Sequence[str]) -> None:
        """Refuse options that give a column a role other than those that a reader knows."""
        for role in self.columns:
            if role not in (*roles, SKIP):
                message = f"--column has no role {role!r} here. The roles are {', '.join(roles)} and {SKIP}."
                raise InvalidError("BAD_OPTION", message, field="column")

    def advice(self, option: str, otherwise: str = "") -> str:
        """Return the sentence that ends a message: one that names an option if there are any, or else another."""
        return option if self.are_offered else otherwise


NO_OPTIONS = FileOptions(are_offered=False)
"""The options of a file that comes with none, such as an upload."""
