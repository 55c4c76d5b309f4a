"""MarketerService's calls about audiences. They read what is released, and are the same for every marketer."""

from horoball.v1 import match_pb2 as pb
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.services import categories, match
from horoball_server.runtime.gate import Caller


class AudienceCalls(Component):
    def __init__(self, environment: Environment, model_cache: ModelCache) -> None:
        super().__init__(environment)
        self._models = model_cache

    def Match(self, request: pb.MatchRequest, _: Caller) -> pb.MatchResponse:
        return match.match(self._models.matcher, request)

    def SearchCategories(self, request: pb.SearchCategoriesRequest, _: Caller) -> pb.SearchCategoriesResponse:
        return categories.search_categories(self._models.matcher, request, self._environment.names)

    def GetCategory(self, request: pb.GetCategoryRequest, _: Caller) -> pb.GetCategoryResponse:
        return categories.get_category(self._models.matcher, request)

    def ListCategories(self, request: pb.ListCategoriesRequest, _: Caller) -> pb.ListCategoriesResponse:
        return categories.list_categories(self._models.matcher, request)

    def ListAttributes(self, request: pb.ListAttributesRequest, _: Caller) -> pb.ListAttributesResponse:
        return categories.list_attributes(self._models.matcher, request)

    def ListSegments(self, request: pb.ListSegmentsRequest, _: Caller) -> pb.ListSegmentsResponse:
        return match.list_segments(self._models.matcher, request)
