"""`horoball categories`."""

from typing import Annotated

from typer import Argument, Option

from horoball import limits
from horoball.v1 import match_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.render.match import print_attributes, print_categories
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import progress


def categories(
    deployment: options.Deployment,
    query: Annotated[
        str, Argument(help="Words or a brief, in any language. Without any, list one level.")
    ] = "",
    under: Annotated[str, Option(help="The branch to search in, or whose children to list.")] = "",
    as_json: options.Json = False,
    key: options.Key = None,
) -> None:
    most = limits.MAX_PAGE_SIZE
    search = pb.SearchCategoriesRequest(query=query, parent=under, page_size=most)
    with connection.marketer(deployment, key) as stub, progress("Finding categories", None):
        found = (
            stub.SearchCategories(search, timeout=connection.MODEL_SECONDS)
            if query
            else stub.ListCategories(pb.ListCategoriesRequest(parent=under, page_size=most))
        )
        attributes = stub.ListAttributes(pb.ListAttributesRequest(query=query, page_size=most))
    show(found, as_json, print_categories)
    if not under:
        show(attributes, as_json, print_attributes)
