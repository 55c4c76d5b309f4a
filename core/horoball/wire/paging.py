"""Reading a paged list to its end (AIP-158)."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

from horoball import limits


class _Paged(Protocol):
    next_page_token: str


Page = TypeVar("Page", bound=_Paged)


def pages(call: Callable[[Any], Page], request: Any, size: int = limits.MAX_PAGE_SIZE) -> Iterator[Page]:
    """Yield every response of a paged RPC."""
    request.page_size = size
    while True:
        yield (response := call(request))
        if not (token := response.next_page_token):
            return
        request.page_token = token
