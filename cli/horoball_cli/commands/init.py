"""`horoball init`: making a deployment from a taxonomy."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from horoball import currencies, limits
from horoball.deployment import SINGLE_MACHINE_NOTICE
from horoball.errors import InvalidError, UnavailableError
from horoball.files import check_new_folder, new_folder
from horoball.model.item_model import DEFAULT_OBJECTIVE, check_objective
from horoball.money import MOST_DECIMALS, MoneyFormat
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball.schema.sensitive_flags import flag, pins_for
from horoball_cli import options
from horoball_cli.file_options import TableOptions
from horoball_cli.flags import READING, WORD_LIST_ONLY, print_clearances, print_flags
from horoball_cli.render.terminal import progress, say
from horoball_server.runtime.hosts import addresses
from horoball_server.sentence_model import DEFAULT_MODEL, NO_MODEL
from horoball_server.sentence_model.name_vectors import NameVectors
from horoball_server.sentence_model.suggested_flags import with_suggested_flags
from horoball_wording.operating import counted

WITHOUT_A_MODEL = (
    "Without it, sensitive categories are found only by English words. Copy the model to a folder and give "
    "--sentence-model FOLDER. Or, if a person has read the taxonomy and marked what is sensitive, with its "
    "`sensitive` column or --flag, give --flags-reviewed."
)


@options.grouped
def init(
    deployment: Annotated[Path, Argument(metavar="DEPLOYMENT", help="The folder to make.")],
    taxonomy: Annotated[
        Path, Option(help="The category tree: CSV, or a file as IAB, Google or Meta publish it.")
    ],
    attributes: options.Attributes = None,
    helper_card: Annotated[
        Path | None,
        Option("--helper", help="The card from `horoball helper init`. Without one, both servers run here."),
    ] = None,
    hosts: options.Hosts = None,
    port: Annotated[int, Option(min=1, max=65534, help="A helper that runs here takes the next.")] = 7443,
    epsilon: options.Epsilon = 4.0,
    phones: Annotated[
        int | None,
        Option(
            min=1,
            max=limits.MAX_COHORT,
            help="Close each round at this many reports, and start at no fewer phones.",
        ),
    ] = None,
    currency: Annotated[str, Option(metavar="CODE", help="Of prices, budgets and people's pay.")] = "EUR",
    currency_decimals: Annotated[
        int | None,
        Option(min=0, max=MOST_DECIMALS, help="For a currency that ISO 4217 lacks, such as points."),
    ] = None,
    flags: options.Flag = None,
    clears: options.Clear = None,
    sentence_model: Annotated[
        str | None,
        Option(
            metavar="NAME|FOLDER",
            help=f"Flags sensitive names and serves search. By default {DEFAULT_MODEL}, from Hugging Face.",
        ),
    ] = None,
    flags_reviewed: options.FlagsReviewed = False,
    objective: options.Objective = DEFAULT_OBJECTIVE,
    database: options.Database = None,
    reading: TableOptions = TableOptions(),
) -> None:
    check_objective(objective)
    if sentence_model and Path(sentence_model).is_dir():
        sentence_model = str(Path(sentence_model).resolve())
    elif sentence_model and sentence_model.startswith(("/", ".")) and not flags_reviewed:
        raise UnavailableError(NO_MODEL, f"There is no folder {sentence_model}.\n{WITHOUT_A_MODEL}")
    policy = Policy(epsilon=epsilon)
    money = _money(currency.upper(), currency_decimals)
    _check_phones(phones, policy.least_cohort)
    addresses(hosts or (), port)
    options.check_file(helper_card)
    check_new_folder(deployment)
    schema = options.read_schema(taxonomy, attributes, reading)
    corrections = options.read_flags(schema, flags, clears)
    from horoball_server.coordinator.provisioning import check_deployment, create_deployment
    from horoball_server.helper.config import HelperCard

    card = HelperCard.read(helper_card) if helper_card else None
    if card:
        _check_phones(phones, card.least_cohort)
    settings = options.given(hosts=hosts, start_cohort=phones, target_cohort=phones, database=database)
    settings |= {"flags": corrections, "helper": card, "ports": (port, port + 1)}
    settings |= {"currency": money.code, "currency_decimals": {money.code: money.decimals}}
    check_deployment(schema, policy, **settings)
    with new_folder(deployment) as draft:
        if flags_reviewed:
            settings["sentence_model"] = sentence_model or ""
        else:
            schema, settings["name_vectors"] = _read_names(schema, sentence_model or DEFAULT_MODEL)
        with progress("Embedding the taxonomy", None):
            create_deployment(draft, schema, policy, objective=objective, **settings)
    flagged = flag(schema, corrections)
    print_flags(flagged)
    print_clearances(pins_for(flagged, corrections))
    if flags_reviewed:
        say(WORD_LIST_ONLY, "yellow")
    categories = counted(len(schema.taxonomy), "category", "categories")
    say(f"\nMade {deployment} with {categories} and {counted(len(schema.attributes), 'attribute')}.")
    say(f"Ship {deployment / 'app.json'} in the app. Start with: horoball serve {deployment}")
    if card is None:
        say(SINGLE_MACHINE_NOTICE, "dim")


def _money(code: str, decimals: int | None) -> MoneyFormat:
    if decimals is None and not currencies.is_known(code):
        message = f"ISO 4217 has no currency {code!r}. If it is your own, give --currency-decimals too."
        raise InvalidError("BAD_CURRENCY", message, field="currency")
    return MoneyFormat(code, currencies.usual_decimals(code) if decimals is None else decimals)


def _check_phones(phones: int | None, least_cohort: int) -> None:
    if phones and phones < least_cohort:
        message = f"--phones must be at least {least_cohort:,}: no sum of fewer reports is released."
        raise InvalidError("BAD_OPTION", message, field="phones")


def _read_names(schema: Schema, model: str) -> tuple[Schema, NameVectors]:
    """Have a sentence model flag the schema's sensitive names. Return the schema and the names' vectors."""
    try:
        with progress(READING, None):
            return with_suggested_flags(schema, model)
    except UnavailableError as error:
        raise UnavailableError(error.reason, f"{error}\n{WITHOUT_A_MODEL}") from None
