"""A picture's life at the coordinator: upload, review, room, takedown, restore and pruning."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from horoball import limits
from horoball.offers.audience import Audience
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import operator_pb2
from horoball.v1.catalog_pb2 import Catalog, Creative
from horoball_server import picture_encoding
from horoball_server.coordinator.main import SERVICE_THREADS
from horoball_server.coordinator.services import device
from horoball_server.coordinator.workflows import pictures, upkeep
from tests.operations.test_restores import back_up, compact, end, in_days, log_of, restore, take_down
from tests.pictures import cup, plain


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(pictures, "encode_apart", picture_encoding.encode)
    monkeypatch.setattr(device, "PICTURE_SECONDS", 0)


def upload(marketer, colour="red"):
    return marketer.CreatePicture(pb.CreatePictureRequest(content=plain(colour))).picture


def showing(picture, **fields):
    return Creative(title="A cup", picture=picture.digest, alt_text="A red cup", **fields)


def has(marketer, picture):
    return marketer.GetPicture(pb.MarketerServiceGetPictureRequest(digest=picture.digest)).picture == picture


def downloadable(world, picture):
    [phone] = world.raw_phones(1)
    return world.transport.download_pictures(phone.call, [bytes.fromhex(picture.digest)]) == [picture.content]


def get(marketer, name):
    return marketer.GetCampaign(pb.GetCampaignRequest(name=name)).campaign


def edit(marketer, name, **parts):
    mask = {"paths": [f"creative.{part}" for part in parts]}
    request = pb.UpdateCampaignRequest(campaign={"name": name, "creative": parts}, update_mask=mask)
    return marketer.UpdateCampaign(request).campaign


def save_draft(world, number, **fields):
    stated = {"name": f"drafts/{number}", "draft": world.draft(**fields)}
    return world.marketer.SaveDraft(pb.SaveDraftRequest(saved_draft=stated)).saved_draft


def approve(world, campaign):
    world.operator.ApproveCampaign(
        operator_pb2.ApproveCampaignRequest(name=campaign.name, etag=campaign.review.etag)
    )


def test_a_picture_reaches_phones_only_between_approval_and_takedown(world):
    shop = world.new_marketer("shop")
    picture = upload(shop)
    assert upload(shop) == picture
    name = world.launch(by=shop, creative=showing(picture))
    request = operator_pb2.OperatorServiceGetPictureRequest(digest=picture.digest)
    assert world.operator.GetPicture(request).picture == picture
    assert not downloadable(world, picture)
    approve(world, get(shop, name))
    phone = world.phone("Espresso")
    phone.sync()
    assert phone.picture(phone.offers()[0]) == picture.content
    take_down(world, name)
    assert not downloadable(world, picture)


def test_another_marketers_picture_is_not_found(world, refused):
    picture = upload(world.new_marketer("shop"))
    with refused("UNKNOWN_PICTURE"):
        has(world.marketer, picture)
    with refused("UNKNOWN_PICTURE", field="creative.picture"):
        world.launch(creative=showing(picture))
    name = world.launch()
    with refused("UNKNOWN_PICTURE", field="creative.picture"):
        edit(world.marketer, name, picture=picture.digest, alt_text="A cup")


def test_a_new_picture_or_translation_is_reviewed_again(world, refused):
    shop = world.new_marketer("shop")
    spanish = {"language": "es", "title": "Una taza", "alt_text": "Taza roja"}
    name = world.launch(by=shop, creative=showing(upload(shop), language="en", translations=[spanish]))
    changes = {
        "picture": upload(shop, "blue").digest,
        "alt_text": "A blue cup",
        "translations": [spanish | {"title": "Otra taza"}],
    }
    for part, value in changes.items():
        read = get(shop, name)
        approve(world, read)
        edited = edit(shop, name, **{part: value})
        assert edited.state == edited.STATE_IN_REVIEW
        with refused("CAMPAIGN_CHANGED"):
            approve(world, read)
    assert [words.title for words in edited.creative.translations] == ["Otra taza"]


def test_a_picture_needs_as_wide_an_audience_as_a_link_does(world, refused):
    narrow = Audience(all_of=(("Tea",), ("Jazz",), ("Chess",), ("Bread",)))
    world.launch(narrow, creative=Creative(title="A cup"))
    with refused("AUDIENCE_TOO_NARROW"):
        world.launch(narrow, creative=showing(upload(world.marketer)))


def test_a_marketer_has_a_share_and_one_picture_can_serve_many_campaigns(world, refused, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PICTURES_PER_MARKETER", 2)
    red, blue, green = (upload(world.marketer, colour) for colour in ("red", "blue", "green"))
    names = [world.launch(creative=showing(picture)) for picture in (red, red, blue)]
    with refused("PICTURE_SHARE_FULL"):
        world.launch(creative=showing(green))
    edit(world.marketer, names[2], picture=green.digest)
    end(world.marketer, names[2])
    world.clock.advance(days=2)
    world.launch(creative=showing(blue))


def test_the_last_room_is_kept_for_other_marketers(world, refused, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PICTURES", 4)
    monkeypatch.setattr("horoball_server.coordinator.rules.pictures.FEW_PICTURES", 1)

    def launch(marketer, colour):
        return world.launch(
            by=marketer, sponsor=secrets.token_hex(8), creative=showing(upload(marketer, colour))
        )

    launch(world.marketer, "red")
    launch(world.marketer, "blue")
    with refused("PICTURES_FULL"):
        launch(world.marketer, "green")
    launch(world.new_marketer("second", trusted=True), "green")
    waiting = world.new_marketer("waiting")
    name = launch(waiting, "black")
    launch(world.new_marketer("third", trusted=True), "yellow")
    with refused("PICTURES_FULL"):
        approve(world, get(waiting, name))


@pytest.mark.parametrize("by_edit", [False, True], ids=["launch", "edit"])
def test_room_that_is_held_for_later_is_no_room_now(world, refused, monkeypatch, by_edit):
    monkeypatch.setattr(limits, "MAX_PICTURES", 2)
    red, blue = (showing(upload(world.marketer, colour)) for colour in ("red", "blue"))
    world.launch(creative=red, start_time=in_days(world, 50), end_time=in_days(world, 60))
    world.launch(creative=blue, end_time=in_days(world, 60))
    name = world.launch(creative=blue, end_time=in_days(world, 55))
    shop = world.new_marketer("shop", trusted=True)
    world.launch(by=shop, sponsor="Shop", creative=showing(upload(shop, "green")))
    with refused("PICTURES_FULL"):
        if by_edit:
            edit(world.marketer, name, picture=red.picture)
        else:
            world.launch(creative=red, end_time=in_days(world, 55))


def test_with_no_room_left_a_picture_can_still_be_used_again_or_replaced(world, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PICTURES", 2)
    red, blue, green = (upload(world.marketer, colour) for colour in ("red", "blue", "green"))
    names = [world.launch(creative=showing(picture)) for picture in (red, blue)]
    monkeypatch.setattr("horoball_server.coordinator.rules.pictures.FEW_PICTURES", 1)
    world.launch(creative=showing(red))
    assert edit(world.marketer, names[1], picture=green.digest).creative.picture == green.digest


def test_a_draft_keeps_its_marketers_pictures_until_it_is_deleted(
    make_world, new_database, refused, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_UNUSED_PICTURES", 1)
    world = make_world(database=new_database())
    shop = world.new_marketer("shop")
    anothers = upload(shop, "black")
    red = upload(world.marketer)
    save_draft(world, 1, creative=showing(red))
    blue = upload(world.marketer, "blue")
    variants = [
        {"creative": {"picture": digest}} for digest in ("no \0 digest", blue.digest, anothers.digest)
    ]
    save_draft(world, 2, experiment={"variants": variants})
    upload(world.marketer, "green")
    world.clock.advance(days=limits.UNUSED_PICTURE_DAYS + 1)
    upkeep.prune(world.coordinator)
    assert has(world.marketer, red)
    assert has(world.marketer, blue)
    world.marketer.DeleteDraft(pb.DeleteDraftRequest(name="drafts/1"))
    upkeep.prune(world.coordinator)
    for marketer, picture in (world.marketer, red), (shop, anothers):
        with refused("UNKNOWN_PICTURE"):
            has(marketer, picture)


def test_pictures_that_nobody_uses_are_pruned_from_the_log_too(world, refused, monkeypatch):
    unused, replaced, used = (upload(world.marketer, colour) for colour in ("red", "blue", "green"))
    name = world.launch(
        creative=showing(replaced), end_time={"seconds": int(world.clock.now()) + 200 * 86_400}
    )
    edit(world.marketer, name, picture=used.digest)
    upkeep.prune(world.coordinator)
    assert has(world.marketer, unused)
    world.clock.advance(days=limits.UNUSED_PICTURE_DAYS + 1)
    upkeep.prune(world.coordinator)
    compact(world, monkeypatch)
    assert has(world.marketer, used)
    assert used.content.hex() in log_of(world).read_text()
    for picture in unused, replaced:
        assert picture.content.hex() not in log_of(world).read_text()
        with refused("UNKNOWN_PICTURE"):
            has(world.marketer, picture)


def test_uploads_past_the_limit_drop_the_oldest_that_is_unused(world, refused, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNUSED_PICTURES", 2)
    used = upload(world.marketer)
    world.launch(creative=showing(used))
    later = []
    for colour in "blue", "green", "black":
        world.clock.advance(seconds=1)
        later.append(upload(world.marketer, colour))
    assert all(has(world.marketer, picture) for picture in (used, *later[1:]))
    with refused("UNKNOWN_PICTURE"):
        has(world.marketer, later[0])


@pytest.mark.slow
def test_a_restore_keeps_later_pictures_and_later_takedowns(make_world, new_database, monkeypatch):
    world = make_world(database=new_database())
    early = upload(world.marketer)
    name = world.launch(creative=showing(early))
    spare = upload(world.marketer, "green")
    backup = back_up(world)
    late = upload(world.marketer, "blue")
    world.launch(creative=showing(late))
    take_down(world, name)
    compact(world, monkeypatch)
    restore(world, backup, new_database())
    assert downloadable(world, late)
    assert not downloadable(world, early)
    assert has(world.marketer, spare)


@pytest.mark.slow
def test_a_draft_that_a_restore_brings_back_is_not_launched_again_and_takes_no_room(
    make_world, new_database, monkeypatch
):
    monkeypatch.setattr("horoball_server.coordinator.rules.drafts.MAX_DRAFTS", 1)
    world = make_world(database=new_database())
    picture = upload(world.marketer)
    saved = save_draft(world, 10**17, creative=showing(picture))
    backup = back_up(world)
    request = pb.LaunchDraftRequest(name=saved.name, etag=saved.etag)
    name = world.marketer.LaunchDraft(request).campaign.name
    restore(world, backup, new_database())
    assert world.marketer.LaunchDraft(request).campaign.name == name
    assert downloadable(world, picture)
    another = save_draft(world, 2)
    assert list(world.marketer.ListDrafts(pb.ListDraftsRequest()).saved_drafts) == [another]


def test_uploads_that_wait_hold_up_no_phone_and_no_other_call(world, monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(
        pictures, "encode_apart", lambda file: may_finish.wait(300) and picture_encoding.encode(file)
    )
    shops = [world.new_marketer(f"shop-{number}") for number in range(SERVICE_THREADS + 1)]
    calls = threading.Semaphore(0)
    submit = pictures._UPLOADS.submit
    monkeypatch.setattr(pictures._UPLOADS, "submit", lambda work: calls.release() or submit(work))
    with ThreadPoolExecutor(len(shops)) as pool:
        try:
            uploads = [pool.submit(upload, shop) for shop in shops]
            assert all(calls.acquire(timeout=60) for _ in shops)
            world.launch(by=shops[0], sponsor="Shop")
            assert world.phone("Tea").sync().outcome == "synced"
            assert not any(waiting.done() for waiting in uploads)
        finally:
            may_finish.set()
    assert len({waiting.result().digest for waiting in uploads}) == 1


def test_a_phone_that_knows_no_pictures_finds_the_default_words_where_it_looks(world):
    picture = world.marketer.CreatePicture(pb.CreatePictureRequest(content=cup())).picture
    spanish = {"language": "es", "title": "Una taza", "alt_text": "Taza roja"}
    world.launch(creative=showing(picture, language="en", translations=[spanish]))
    [phone] = world.raw_phones(1)
    [listing] = Catalog.FromString(
        world.transport.download(phone.call, phone.check_in().catalog_digest)
    ).listings
    assert listing.creative.title == "A cup"
    assert not listing.needs
