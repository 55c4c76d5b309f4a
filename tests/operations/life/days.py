"""Days pass in a world whose phones are not always online."""

import numpy as np

from horoball.v1 import marketer_pb2, match_pb2
from horoball.wire.catalog import audience_to_proto
from tests.harness import COFFEE


class Days:
    """Each day, each of `phones` opens the app with the chance `online`, and `act(phone, offer)` meets each offer."""

    def __init__(self, world, *, online=1.0, act=lambda phone, offer: None):
        self.world, self.online, self.act = world, online, act
        self.phones, self.random = [], np.random.default_rng(0)

    def enrol(self, count, *likes):
        joined = [self.world.phone(*likes) for _ in range(count)]
        for phone in joined:
            self.visit(phone)
        self.phones += joined
        return joined

    def visit(self, phone):
        phone.sync()
        for offer in phone.offers():
            phone.mark_shown(offer)
            self.act(phone, offer)

    def live(self, days=1):
        for _ in range(days):
            self.world.settle()
            for phone in self.phones:
                if self.random.random() < self.online:
                    self.visit(phone)
            self.world.settle()
            self.world.clock.advance(days=1)
        self.world.settle()

    def until(self, condition, *, within):
        for _ in range(within):
            if condition():
                return
            self.live()
        assert condition(), f"not within {within} days"

    def match(self, audience=COFFEE, **fields):
        request = match_pb2.MatchRequest(audience=audience_to_proto(audience), **fields)
        return self.world.marketer.Match(request)

    def results(self, name):
        return self.world.marketer.GetResults(marketer_pb2.GetResultsRequest(name=name))

    def settled(self, name, *, within=20):
        self.until(lambda: self.results(name).campaign.HasField("billed_minor"), within=within)
        return self.results(name)


def accept(phone, offer):
    phone.accept(offer)


def holds(figure, truth):
    return figure.low <= truth <= figure.high
