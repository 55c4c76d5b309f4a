"""MarketerService's calls about saved audiences."""

from horoball.offers.audience import resolve
from horoball.v1 import marketer_pb2 as pb
from horoball.wire.audience import audience_from_proto, audience_to_proto
from horoball.wire.catalog import timestamp
from horoball_server.coordinator.marketers import saved_audiences
from horoball_server.coordinator.marketers.saved_audiences import SavedAudience
from horoball_server.coordinator.services.audiences import AudienceCalls
from horoball_server.coordinator.services.campaign_views import in_words
from horoball_server.coordinator.services.resources import id_in, page
from horoball_server.runtime.gate import Caller


class SavedAudienceCalls(AudienceCalls):
    def CreateSavedAudience(
        self, request: pb.CreateSavedAudienceRequest, caller: Caller
    ) -> pb.CreateSavedAudienceResponse:
        stated = request.saved_audience
        audience = resolve(audience_from_proto(stated.audience), self._models.knowledge.schema).by_id()
        draft = SavedAudience(
            title=stated.title, audience=audience, size=stated.size, created_at=int(self._clock.now())
        )
        with self._database.writing() as connection:
            saved = saved_audiences.add(connection, caller.holder, draft)
        return pb.CreateSavedAudienceResponse(saved_audience=self._saved_message(saved))

    def ListSavedAudiences(
        self, request: pb.ListSavedAudiencesRequest, caller: Caller
    ) -> pb.ListSavedAudiencesResponse:
        with self._database.reading() as connection:
            everything = saved_audiences.of(connection, caller.holder)
        scope = f"savedAudiences/{[one.id for one in everything]}"
        found, token = page(everything, size=request.page_size, token=request.page_token, scope=scope)
        return pb.ListSavedAudiencesResponse(
            saved_audiences=map(self._saved_message, found), next_page_token=token
        )

    def DeleteSavedAudience(
        self, request: pb.DeleteSavedAudienceRequest, caller: Caller
    ) -> pb.DeleteSavedAudienceResponse:
        with self._database.writing() as connection:
            saved_audiences.delete(connection, caller.holder, id_in(request.name, "savedAudiences"))
        return pb.DeleteSavedAudienceResponse()

    def _saved_message(self, saved: SavedAudience) -> pb.SavedAudience:
        return pb.SavedAudience(
            name=f"savedAudiences/{saved.id}",
            title=saved.title,
            audience=audience_to_proto(saved.audience),
            size=saved.size,
            audience_in_words=in_words(saved.audience, self._models.knowledge.schema),
            create_time=timestamp(saved.created_at),
        )
