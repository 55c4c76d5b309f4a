"""Lists that fetch their own pages (AIP-158)."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from typing import Any, Generic, Self, TypeVar

from horoball_marketer.matching import CategoryEntry, Segment
from horoball_marketer.messages import Result, message_to_dict

Item = TypeVar("Item", bound=Result)


class Page(Generic[Item]):
    """One page of a list. A loop over it goes on through the later pages, and fetches each when it is reached.

    Attributes:
        items: This page's items alone.
        next_page_token: The `page_token` that asks for the next page, or "" if this is the last.
    """

    items: tuple[Item, ...]
    next_page_token: str

    def __init__(self, call: Callable[[Any], Any], request: Any, field: str, kind: type[Item]) -> None:
        self._call = call
        self._request = request
        self._field = field
        self._kind = kind
        self._hold(call(request))

    def __iter__(self) -> Iterator[Item]:
        for page in self.pages():
            yield from page.items

    def __bool__(self) -> bool:
        return bool(self.items)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(items={self.items!r}, next_page_token={self.next_page_token!r})"

    def pages(self) -> Iterator[Self]:
        """Yield this page, and then each later one."""
        page = self
        yield page
        while page.next_page_token:
            request = copy(self._request)
            request.page_token = page.next_page_token
            page = type(self)(self._call, request, self._field, self._kind)
            yield page

    def whole(self) -> Self:
        """Fetch the later pages, and return one page that holds this page's items and all of theirs."""
        response = copy(self._response)
        for page in islice(self.pages(), 1, None):
            getattr(response, self._field).extend(getattr(page._response, self._field))
        response.next_page_token = ""
        whole = copy(self)
        whole._hold(response)
        return whole

    def to_dict(self) -> dict[str, Any]:
        """Return this page alone as it was received, in the JSON that the command line prints with `--json`."""
        return message_to_dict(self._response)

    def _hold(self, response: Any) -> None:
        self._response = response
        self.items = tuple(map(self._kind.from_message, getattr(response, self._field)))
        self.next_page_token = response.next_page_token


class SegmentPage(Page[Segment]):
    """One page of the segments that phones have confirmed."""

    @property
    def no_segments_reason(self) -> str:
        """Why there are no segments, or "" if there are some."""
        return str(self._response.no_segments_reason)


class SearchPage(Page[CategoryEntry]):
    """One page of the categories that a search found: those that hold every word, then the nearest in meaning."""

    @property
    def by_meaning(self) -> bool:
        """False if only words were matched, because the sentence model is absent or still loading."""
        return bool(self._response.by_meaning)

    @property
    def meaning_pending(self) -> bool:
        """True while the sentence model is loading, so that the same search will soon find more."""
        return bool(self._response.meaning_pending)
