"""`horoball key`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball.clock import in_words
from horoball.files import replacing, write_secret
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.terminal import say, table

app = Typer()


class KeyRole(StrEnum):
    MARKETER = "marketer"
    OPERATOR = "operator"


@app.command("create")
def create_key(
    role: KeyRole,
    holder: Annotated[str, Argument(help="Keys with the same holder share its campaigns.")],
    deployment: options.Deployment,
    out: Annotated[Path | None, Option(help="Write the key to this file instead of printing it.")] = None,
    key: options.Key = None,
) -> None:
    """Issue an API key. It is not shown again. A new marketer's campaigns wait for approval until you trust it."""
    request = pb.CreateApiKeyRequest(role=role, holder=holder)
    with connection.operator(deployment, key) as stub:
        if out is None:
            print(stub.CreateApiKey(request).secret)
            return
        with replacing(out) as draft:
            created = stub.CreateApiKey(request)
            write_secret(draft, f"{created.secret}\n".encode())
    say(f"Wrote {created.api_key.name} to {out}.")


@app.command("list")
def list_keys(deployment: options.Deployment, key: options.Key = None) -> None:
    """List the API keys that are in force."""
    with connection.operator(deployment, key) as stub:
        pages = connection.pages(stub.ListApiKeys, pb.ListApiKeysRequest())
        found = [one for page in pages for one in page.api_keys]
    rows = [[one.name, one.role, one.holder, in_words(one.create_time.seconds)] for one in found]
    table(["Name", "Role", "Holder", "Created"], rows)


@app.command("revoke")
def revoke_key(
    name: Annotated[str, Argument(help="Such as apiKeys/3.")],
    deployment: options.Deployment,
    key: options.Key = None,
) -> None:
    """Revoke an API key."""
    with connection.operator(deployment, key) as stub:
        stub.RevokeApiKey(pb.RevokeApiKeyRequest(name=name))
    say(f"Revoked {name}.")
