"""All that Match works out once for a model, so that questions about its synthetic people are quick."""

from dataclasses import replace
from functools import cached_property

from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.histories.history_model import HistoryModel
from horoball_server.learning.item_model.census import records_purchases
from horoball_server.learning.segments.checked import CheckedSegments
from horoball_server.learning.step import ITEM_MODEL, Knowledge
from horoball_server.matching.counting import Count, Estimator, Proportion
from horoball_server.matching.crowd import SyntheticCrowd, bits_of
from horoball_server.matching.disc import Disc, lay_out
from horoball_server.matching.ranking import SyntheticRanking
from horoball_server.matching.segments import Division, divide


class ModelIndex:
    """One model's synthetic people, ready to be counted, ranked and drawn. What is costly waits for its first use."""

    def __init__(self, knowledge: Knowledge, synthetic: Synthetic) -> None:
        self.schema = knowledge.schema
        self.facts = Facts(self.schema)
        self.checked = CheckedSegments.from_knowledge(knowledge)
        self.histories = HistoryModel.from_knowledge(knowledge)
        self._has_buyers = records_purchases(knowledge)
        if self.histories:
            synthetic = replace(synthetic, people=self.histories.bounded(synthetic.people))
        self.synthetic = synthetic
        behaviour = self.histories.behaviour if self.histories else None
        self.crowd = SyntheticCrowd(self.schema, synthetic.people, behaviour)
        self.estimator = Estimator(self.facts, synthetic, self.crowd)
        model = ItemModel.from_arrays(self.schema, knowledge.artefacts[ITEM_MODEL])
        self.ranking = SyntheticRanking(model, self.crowd)

    @cached_property
    def everyone(self) -> Count:
        return self.estimator.of_audience(resolve(Audience(), self.schema))

    @cached_property
    def division(self) -> Division:
        return divide(self.schema, self.synthetic.people, self.checked)

    @cached_property
    def segment_counts(self) -> list[Count]:
        counts = []
        for place, segment in enumerate(self.division.segments):
            members = bits_of(self.division.labels == place)
            share = Proportion(self.crowd.share(members), segment.share_error, segment.share_error)
            counts.append(Count(self.crowd.words_of(members), share))
        return counts

    @cached_property
    def disc(self) -> Disc:
        return lay_out(self.schema.taxonomy, self.synthetic.people, self.division)

    def can_count(self, audience: ResolvedAudience) -> bool:
        """Return False for an audience that depends on purchases, until a round has measured them.

        Where no phone has any, likely buyers are ranked by their likes, which the synthetic people have.
        """
        if self.histories or not audience.uses_purchases:
            return True
        return not (audience.bought or audience.not_bought or self._has_buyers)
