"""Arguments and options that several commands share, and what they are read into."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from horoball.errors import InvalidError
from horoball.model.item_model import OBJECTIVES
from horoball.offers.audience import Audience
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, resolve_flag
from horoball_cli.render.terminal import warn
from horoball_readers.attributes import read_attributes
from horoball_readers.audiences import read_group
from horoball_readers.taxonomies import read_taxonomy

AUDIENCE_PANEL = "Audience (categories by id, path or name; every option can be repeated)"
MAX_INT32 = 2**31 - 1
MAX_INT64 = 2**63 - 1
MOST_NOTES = 10


def _audience(flag: str, metavar: str | None, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=AUDIENCE_PANEL)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if not 1970 <= moment.year < 9999:
        raise ValueError(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _end_moment(text: str) -> datetime:
    moment = _moment(text)
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time(), UTC) + timedelta(days=1)
    return moment


DeploymentArgument = Annotated[Path, Argument(metavar="DEPLOYMENT", help="The deployment's folder.")]
FolderArgument = Annotated[Path, Argument(metavar="FOLDER", help="A deployment's folder, or a helper's.")]
PopulationArgument = Annotated[
    Path,
    Argument(metavar="POPULATION", help="A folder with taxonomy.csv, interests.csv and maybe people.csv."),
]

Deployment = Annotated[
    Path,
    Option(
        "--deployment",
        "-d",
        envvar="HOROBALL_DEPLOYMENT",
        help="The deployment's folder, or any folder with its app.json and your key file.",
    ),
]
Key = Annotated[
    Path | None,
    Option("--key", metavar="FILE", help="Your API key, if it is not the one in the deployment's folder."),
]
CampaignName = Annotated[str, Argument(help="campaigns/ID, or the ID alone.")]
Start = Annotated[
    datetime | None,
    Option(parser=_moment, metavar="TIME", help="ISO 8601, in UTC unless it names an offset."),
]
End = Annotated[
    datetime | None,
    Option(
        parser=_end_moment,
        metavar="TIME",
        help="ISO 8601, in UTC by default. A date alone includes that day.",
    ),
]
NewDeployment = Annotated[Path, Option("--out", help="The folder to make the deployment in.")]
Epsilon = Annotated[float, Option(help="The privacy budget of one phone for one period.")]
Objective = Annotated[str, Option(help=f"What the item model is trained for: {', '.join(OBJECTIVES)}.")]
Hosts = Annotated[
    list[str] | None,
    Option(
        "--host", help="A name or address that clients reach the server at. Without one it stays on loopback."
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the phones on this Ray cluster, not in local processes.")
]
Metrics = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here, over plain HTTP.")
]
Database = Annotated[str | None, Option(help="A PostgreSQL URL, in place of SQLite.")]

Attributes = Annotated[
    Path | None, Option(help="A CSV file or workbook with the columns attribute and value.")
]
Flag = Annotated[
    list[str] | None, Option("--flag", help="Also treat this category or attribute as sensitive.")
]
Clear = Annotated[list[str] | None, Option("--clear", help="Clear a false sensitive flag.")]
FlagsReviewed = Annotated[
    bool,
    Option(
        "--flags-reviewed", help="A person has read the sensitive flags, so do not ask the sentence model."
    ),
]

AnyOf = Annotated[list[str] | None, _audience("--any", "CATEGORY", "People must like at least one of these.")]
AllOf = Annotated[list[str] | None, _audience("--all", "CATEGORY", "People must like each of these.")]
AnyFiles = Annotated[
    list[Path] | None,
    _audience("--any-file", None, "A CSV file or workbook of categories: people must like one of them."),
]
NoneOf = Annotated[list[str] | None, _audience("--none", "CATEGORY", "Leave out people who like this.")]
Where = Annotated[
    list[str] | None,
    _audience(
        "--where", "ATTRIBUTE=VALUE", "People must have this value, or another given for the same attribute."
    ),
]
Size = Annotated[
    int,
    Option(
        min=0, max=MAX_INT32, help="Narrow or expand the audience to this many people.", show_default=False
    ),
]


def given(**values: Any) -> dict[str, Any]:
    """Leave out the options that were not given."""
    return {name: value for name, value in values.items() if value is not None}


def full_name(collection: str, name: str) -> str:
    """Let an id stand for its resource's name."""
    return name if "/" in name else f"{collection}/{name}"


def read_audience(
    any_of: AnyOf, all_of: AllOf, any_files: AnyFiles, none_of: NoneOf, where: Where
) -> Audience:
    """Return the audience that meets every option. With none given, that is everyone."""
    groups = [tuple(any_of)] if any_of else []
    groups += [(category,) for category in all_of or ()]
    groups += [read_group(path, warn) for path in any_files or ()]
    attributes: dict[str, tuple[str, ...]] = {}
    for text in where or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            message = f"--where needs ATTRIBUTE=VALUE, such as age_band=25-29, not {text!r}."
            raise InvalidError("BAD_OPTION", message, field="where")
        attributes[name] = (*attributes.get(name, ()), value)
    return Audience(tuple(groups), tuple(none_of or ()), attributes)


def read_schema(taxonomy: Path, attributes: Path | None) -> Schema:
    read = read_taxonomy(taxonomy)
    for note in read.notes[:MOST_NOTES]:
        warn(note)
    if len(read.notes) > MOST_NOTES:
        warn(f"... and {len(read.notes) - MOST_NOTES:,} more repairs like these.")
    return Schema(read.taxonomy, read_attributes(attributes, warn) if attributes else ())


def read_flags(schema: Schema, add: Flag, clear: Clear) -> Flags:
    return Flags(*(frozenset(resolve_flag(schema, text) for text in texts or ()) for texts in (add, clear)))
