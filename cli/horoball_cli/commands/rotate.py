"""`horoball rotate`: replacing keys, certificates and tokens.

It works on a server's files, so it runs on its host.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import InvalidError
from horoball_cli import options
from horoball_cli.render.terminal import say

rotate_app = Typer()


@rotate_app.command("keys")
def rotate_keys(
    folder: options.FolderArgument,
    retire: Annotated[
        bool,
        Option("--retire", help="The old keys have leaked: delete them now, and lose reports in flight."),
    ] = False,
) -> None:
    """Give each server in the folder a new HPKE key now. They also do this by themselves every 30 days."""
    from horoball_server.admin import rotation
    from horoball_server.admin.recovery import servers_in

    for server in servers_in(folder):
        has_new_secret = rotation.rotate_key(server, retire=retire)
        old = "are deleted" if retire else "still open reports in flight"
        say(f"The {server.role} has a new HPKE key. Its old keys {old}.")
        if retire and not has_new_secret:
            say(
                "A copy of its vault.secret still opens the new key. If that file has leaked, stop every replica, "
                "run `horoball recover` on one, and copy its new vault.secret to the others.",
                "yellow",
            )


@rotate_app.command("certificate")
def rotate_certificate(
    folder: options.FolderArgument,
    certificate: Annotated[
        Path | None, Option(help="Your own PEM chain, the server's certificate first.")
    ] = None,
    key: Annotated[Path | None, Option(help="Its PEM key.")] = None,
    trust: Annotated[
        Path | None, Option(help="Add these PEM authorities to those that clients trust.")
    ] = None,
) -> None:
    """Serve your own certificate, or with no option a new one from the server's private authority."""
    if (certificate is None) != (key is None):
        raise InvalidError("BAD_CERTIFICATE", "--certificate and --key go together.")
    for file in (certificate, key, trust):
        options.check_file(file)
    from horoball_server.admin import rotation
    from horoball_server.admin.recovery import servers_in
    from horoball_server.keys import certificates

    servers = servers_in(folder)
    if trust:
        say(f"Only clients with the new {rotation.trust(servers[0], trust)} trust that authority.")
    if certificate and key:
        certificates.install(servers[0].path, certificate, key, rotation.endpoint_of(servers[0]))
        say(f"New connections to the {servers[0].role} get {certificate}.")
    elif not trust:
        for server in servers:
            rotation.reissue_certificate(server)
            say(f"New connections to the {server.role} get a new certificate.")


@rotate_app.command("token")
def rotate_token(
    folder: options.FolderArgument,
    retire: Annotated[
        bool, Option("--retire", help="The coordinator now uses the new token: refuse the earlier ones.")
    ] = False,
) -> None:
    """Put a new token on the helper's card. Earlier tokens work until you retire them."""
    from horoball_server.admin import rotation
    from horoball_server.admin.recovery import servers_in
    from horoball_server.helper.config import CARD_FILE

    servers = servers_in(folder)
    helper = servers[-1]
    if helper.role != "helper":
        raise InvalidError(
            "NO_HELPER", f"{folder} has no helper. Its operator issues the token, on a new card."
        )
    if retire:
        rotation.retire_tokens(helper.path)
        say("The helper accepts only the token on its card.")
        return
    rotation.issue_token(helper.path)
    if len(servers) > 1:
        rotate_card(folder, helper.path / CARD_FILE)
    else:
        say(f"Send {helper.path / CARD_FILE} privately to the coordinator's operator.")
    say("Once the coordinator has restarted with it, run this command with --retire.")


@rotate_app.command("card")
def rotate_card(
    deployment: options.DeploymentArgument, card: Annotated[Path, Argument(help="The helper's new card.")]
) -> None:
    """Give the coordinator the helper's new token, address or authorities."""
    options.check_file(card)
    from horoball_server.admin import rotation
    from horoball_server.helper.config import HelperCard

    rotation.adopt_card(Deployment(deployment), HelperCard.read(card))
    say("The coordinator will use the new card from its next start.")


@rotate_app.command("operator-key")
def rotate_operator_key(deployment: options.DeploymentArgument) -> None:
    """Replace the deployment's operator.key, even if it is lost."""
    from horoball_server.admin import rotation

    files = Deployment(deployment)
    rotation.replace_operator_key(files)
    say(f"Wrote a new {files.key_file(Role.OPERATOR)}. `horoball key list` shows the keys still in force.")
