"""Changing many campaigns in one transaction, without making other writes wait while the changes are worked out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.results import ResultsBatch
from horoball_server.coordinator.store import campaigns
from horoball_server.coordinator.store.transactions import Connection, ExclusiveTransaction
from horoball_server.coordinator.workflows.campaigns import save

Change = Callable[[Campaign, Sequence[ResultsBatch]], Campaign]
"""A function that returns a campaign as it should be, given the campaign and its batches of results."""


class _Changed(NamedTuple):
    old: Campaign
    new: Campaign
    row: dict[str, Any] | None
    """The campaign ready to be saved with many others, if only its pacing changed. That needs no log and no bill."""


def _changed(old: Campaign, new: Campaign) -> _Changed:
    is_only_paced = new.without_pacing() == old.without_pacing()
    return _Changed(old, new, campaigns.row_to_save(new) if is_only_paced else None)


class BulkChange:
    """One change to all unsettled campaigns, or to all of those whose marketers own the campaigns in `beside`.

    It reads them and works the change out with no lock held. Under the lock, it does so again only for those that
    somebody has changed meanwhile.
    """

    def __init__(self, connection: Connection, beside: Collection[int] | None = None) -> None:
        self._beside = beside
        self._revisions = campaigns.revisions(connection, beside)
        self.campaigns = campaigns.read(connection, list(self._revisions))
        self.batches = campaigns.batches_of(connection, list(self._revisions))

    def prepare(self, change: Change) -> Callable[[ExclusiveTransaction, float], None]:
        """Work out a change to each campaign. Return the function that stores them all, given the time."""

        def work_out(stored: Iterable[tuple[Campaign, Sequence[ResultsBatch]]]) -> list[_Changed]:
            pairs = ((old, change(old, batches)) for old, batches in stored)
            return [_changed(old, new) for old, new in pairs if new != old]

        prepared = work_out((campaign, self.batches[campaign.id]) for campaign in self.campaigns)

        def store(transaction: ExclusiveTransaction, now: float) -> None:
            latest = campaigns.revisions(transaction, self._beside)
            stale = {id_ for id_, revision in latest.items() if revision != self._revisions.get(id_)}
            batches = campaigns.batches_of(transaction, list(stale))
            redone = work_out((old, batches[old.id]) for old in campaigns.read(transaction, list(stale)))
            unchanged = latest.keys() - stale
            rows = []
            for old, new, row in [*(done for done in prepared if done.old.id in unchanged), *redone]:
                if row:
                    rows.append(row)
                else:
                    save(transaction, old, new, now)
            campaigns.save_rows(transaction, rows)

        return store
