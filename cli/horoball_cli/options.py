"""The arguments and options that several commands share, and the functions that read them."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from horoball.deployment import Deployment as DeploymentFolder
from horoball.errors import InvalidError, NotFoundError
from horoball.model.item_model import OBJECTIVES
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, resolve_flag
from horoball_cli.file_options import TableOptions
from horoball_cli.render.terminal import warn
from horoball_readers.attributes import read_attributes
from horoball_readers.taxonomies import read_taxonomy

MAX_INT32 = 2**31 - 1
MAX_INT64 = 2**63 - 1


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if not 1970 <= moment.year < 9999:
        raise ValueError(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _end_moment(text: str) -> datetime:
    """Parse the end of a span of time. A date alone means the end of that day."""
    moment = _moment(text)
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time(), UTC) + timedelta(days=1)
    return moment


def _deployment(folder: Path) -> Path:
    DeploymentFolder(folder).app()
    return folder


def _servers_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise NotFoundError("NO_DEPLOYMENT", f"There is no folder {folder}.")
    return folder


def _database(url: str | None) -> str | None:
    """Refuse a URL of a kind that no server takes. The server checks the rest, with a library that is slow to load."""
    if url and not url.startswith(("sqlite:///", "postgres://", "postgresql://", "postgresql+psycopg://")):
        message = "--database must be sqlite:///FILE or postgresql://USER@HOST/NAME."
        raise InvalidError("BAD_CONFIG", message, field="database")
    return url


DeploymentArgument = Annotated[
    Path, Argument(metavar="DEPLOYMENT", callback=_deployment, help="The deployment's folder.")
]
FolderArgument = Annotated[
    Path, Argument(metavar="FOLDER", callback=_servers_folder, help="A deployment's folder, or a helper's.")
]
HelperArgument = Annotated[Path, Argument(callback=_servers_folder, help="The helper's folder.")]
PopulationArgument = Annotated[
    Path,
    Argument(metavar="POPULATION", help="A folder with taxonomy.csv, and interests.csv or purchases.csv."),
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
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]
MarketerFilter = Annotated[str, Option(metavar="HOLDER", help="Only this marketer's.")]
Database = Annotated[str | None, Option(callback=_database, help="A PostgreSQL URL, in place of SQLite.")]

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

Size = Annotated[
    int,
    Option(
        min=0, max=MAX_INT32, help="Narrow or expand the audience to this many people.", show_default=False
    ),
]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a group of options as one dataclass. Typer sees each of its fields as an option."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return run


def given(**values: Any) -> dict[str, Any]:
    """Return the options that were given, leaving out those whose value is None."""
    return {name: value for name, value in values.items() if value is not None}


def check_file(path: Path | None) -> None:
    """Raise OSError if a file or folder that was named is not there, before any slow work leads up to reading it."""
    if path:
        path.stat()


def full_name(collection: str, name: str) -> str:
    """Return a resource's full name, such as campaigns/7, from that name or from its id alone."""
    return name if "/" in name else f"{collection}/{name}"


def read_schema(taxonomy: Path, attributes: Path | None, reading: TableOptions) -> Schema:
    """Read a schema from a taxonomy file and an optional attributes file, and print what was repaired."""
    read = read_taxonomy(taxonomy, reading.read())
    for note in read.notes:
        warn(note)
    return Schema(read.taxonomy, read_attributes(attributes, warn) if attributes else ())


def read_flags(schema: Schema, add: Flag, clear: Clear) -> Flags:
    """Resolve the names given to --flag and --clear against a schema."""
    return Flags(
        add=frozenset(resolve_flag(schema, text) for text in add or ()),
        clear=frozenset(resolve_flag(schema, text) for text in clear or ()),
    )
