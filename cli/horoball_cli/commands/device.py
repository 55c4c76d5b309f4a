"""`horoball device`: the operator issues enrolment codes, revokes phones and counts them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball import limits
from horoball.clock import in_words
from horoball.errors import InvalidError, NotFoundError
from horoball.files import replacing
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table, warn
from horoball_readers.documents import quote_all
from horoball_readers.payees import read_payees
from horoball_readers.tables import write_table

device_app = Typer()

PayeesArgument = Annotated[
    list[str] | None, Argument(metavar="PAYEE...", help="Your own references for the people who are paid.")
]
PayeesOption = Annotated[
    Path | None, Option("--from", help="A file of payees: one a line, or a table with the column payee.")
]


@device_app.command("codes")
def issue_codes(
    deployment: options.Deployment,
    payees: PayeesArgument = None,
    file: PayeesOption = None,
    out: Annotated[Path | None, Option(help="Write payees and codes to this CSV file.")] = None,
    key: options.Key = None,
) -> None:
    """Issue a one-time enrolment code for each payee, and print them in order. They are not shown again."""
    named = _payees(payees, file)
    if out is None:
        print(*_codes(deployment, key, named).codes, sep="\n")
        return
    with replacing(out) as draft:
        draft.touch(0o600)
        issued = _codes(deployment, key, named)
        write_table(draft, ["payee", "code"], zip(named, issued.codes, strict=True))
    say(f"Wrote {len(named):,} codes to {out}. They expire at {in_words(issued.expire_time.seconds)}.")


@device_app.command("revoke")
def revoke_devices(
    deployment: options.Deployment,
    payees: PayeesArgument = None,
    file: PayeesOption = None,
    key: options.Key = None,
) -> None:
    """Shut out every phone of these payees, and cancel their codes. What they have earned stays payable."""
    request = pb.RevokeDevicesRequest(payees=_payees(payees, file))
    with connection.operator(deployment, key) as stub:
        done = stub.RevokeDevices(request)
    unknown = done.unknown_payees
    known = set(request.payees) - set(unknown)
    if not known:
        message = f"Nobody was revoked. There is no phone, code or earning for {quote_all(unknown)}."
        raise NotFoundError(
            "UNKNOWN_PAYEES", f"{message} Check the spelling, unless you revoked them before."
        )
    say(f"Phones revoked: {done.revoked:,}. Payees who now have no phone and no code: {len(known):,}.")
    if unknown:
        say(f"Unknown payees, with no phone, code or earning: {len(unknown):,}.", "yellow")
        say("\n".join(f"  {payee}" for payee in unknown), "yellow")


@device_app.command()
def counts(
    deployment: options.Deployment,
    days: Annotated[int, Option(min=1, max=limits.MAX_PHONE_COUNT_DAYS, help="How far to look back.")] = 30,
    key: options.Key = None,
    as_json: options.Json = False,
) -> None:
    """Show how many phones there were on each day."""
    with connection.operator(deployment, key) as stub:
        show(stub.ListPhoneCounts(pb.ListPhoneCountsRequest(days=days)), as_json, _print_counts)


def _print_counts(response: pb.ListPhoneCountsResponse) -> None:
    rows = [
        [in_words(day.start_time.seconds)[:10], f"{day.enrolled:,}", f"{day.present:,}", f"{day.seen:,}"]
        for day in response.phone_counts
    ]
    table(["Day (UTC)", ">Enrolled", ">Still there, about", ">Checked in"], rows)


def _codes(deployment: Path, key: Path | None, payees: list[str]) -> pb.CreateEnrolmentCodesResponse:
    with connection.operator(deployment, key) as stub:
        return stub.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=payees))


def _payees(stated: list[str] | None, file: Path | None) -> list[str]:
    """Return the payees named on the command line and in a file. Refuse if there are none."""
    payees = list(stated or ())
    if file is not None:
        payees += read_payees(file, warn)
    if not payees:
        raise InvalidError("BAD_PAYEES", "Name a payee, or a file of them with --from.")
    return payees
