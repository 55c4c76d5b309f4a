"""Match's private estimates of audiences, beside the true sizes that only a simulation can know."""

from dataclasses import dataclass
from functools import cached_property

from horoball.errors import RefusedError
from horoball.model.buyers import LikelyBuyers
from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import Threshold, Viewer, admitted
from horoball.schema.people import People
from horoball.v1 import match_pb2 as pb
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from horoball_server.matching.crowd import SyntheticCrowd
from horoball_simulator.simulation import Simulation


@dataclass(frozen=True)
class ComparedReach:
    """An audience's size as a marketer would see it, and as it really is."""

    title: str
    in_words: str
    estimate: pb.Reach | None
    """Match's estimate with its interval, or None if Match withheld it."""
    truth: int | None
    """The true number of people, or None if Match gave no threshold by which to choose them."""

    def as_json(self) -> dict[str, int | None]:
        """Return the figures for summary.json, which has only the truth of an estimate that was withheld."""
        names = ("estimate", "low", "high") if self.estimate else ()
        return {name: getattr(self.estimate, name) for name in names} | {"truth": self.truth}


class ReachCheck:
    """Asks a trained simulation's Match about audiences, and counts them in the raw data too."""

    def __init__(self, run: Simulation) -> None:
        self._run = run
        self._schema = run.population.schema

    def audience(self, title: str, audience: Audience, size: int = 0) -> ComparedReach:
        """Compare the reach of an audience or, with a size, of that many of its people."""
        resolved = resolve(audience, self._schema)
        try:
            answer = self._run.rig.marketer.Match(
                pb.MatchRequest(audience=audience_to_proto(audience), size=size)
            )
        except RefusedError:
            answer = pb.MatchResponse()
        truth = None
        if not size:
            truth = admitted(resolved, self._crowd).bit_count()
        elif answer.HasField("threshold"):
            truth = self._selected(audience, Threshold(answer.threshold.score))
        return ComparedReach(
            title, resolved.in_words, answer.reach if answer.HasField("reach") else None, truth
        )

    def segments(self) -> list[ComparedReach]:
        """Compare the reach of the audience of each segment that the coordinator found."""
        compared = []
        for segment in self._run.rig.marketer.ListSegments(pb.ListSegmentsRequest()).segments:
            resolved = resolve(audience_from_proto(segment.audience), self._schema)
            truth = admitted(resolved, self._crowd).bit_count()
            estimate = segment.audience_reach if segment.HasField("audience_reach") else None
            compared.append(ComparedReach(segment.display_name, resolved.in_words, estimate, truth))
        return compared

    @cached_property
    def _crowd(self) -> SyntheticCrowd:
        return SyntheticCrowd(self._schema, People.of(self._schema.taxonomy, self._run.population.people))

    def _selected(self, audience: Audience, threshold: Threshold) -> int:
        """Count the people whose phones would put them above an audience's threshold."""
        model = self._run.item_model()
        buyers = LikelyBuyers(model)
        resolved = resolve(audience, model.schema)
        viewers = (
            Viewer(model.schema, model, person, buyers=buyers) for person in self._run.population.people
        )
        return sum(viewer.select(resolved, threshold) is not None for viewer in viewers)
