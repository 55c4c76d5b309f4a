"""The rules that hold for every page, without a browser."""

import re

import pytest

from horoball.credentials import Role, new_credential
from horoball.v1 import marketer_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_console.access import OPEN_TO_ALL
from horoball_console.sign_ins import IDLE_SECONDS, TICKET_SECONDS, SignIn, SignIns
from tests.console.forms import Fields, editing, filled, launch
from tests.console.visitor import Visitor, console_app, new_key, text_of
from tests.town import HOSTILE_NAME


def routes(app):
    """Yield a method and a path for every page that needs a sign-in."""
    for rule in app.url_map.iter_rules():
        if rule.endpoint not in OPEN_TO_ALL:
            path = re.sub(r"<[^>]*>", "1", re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule))
            yield from ((method, path) for method in rule.methods & {"GET", "POST"})


def call(visitor, method, path):
    return visitor.get(path) if method == "GET" else visitor.post(path)


def test_every_page_needs_a_sign_in(app):
    stranger = Visitor(app)
    assert {call(stranger, *route).request.path for route in routes(app)} == {"/sign-in"}


def test_each_role_is_refused_every_page_of_the_other(app, shared, visitor):
    operator = Visitor(app, new_key(shared, Role.OPERATOR))
    for method, path in routes(app):
        outsider = visitor if path.startswith("/operator") else operator
        assert path == "/" or call(outsider, method, path).status_code == 403, path


def test_every_form_needs_its_own_csrf_token(app, visitor):
    for token in "", Visitor(app).token():
        for path in "/sign-in", "/sign-out", *(path for method, path in routes(app) if method == "POST"):
            refused = visitor.client.post(path, data={"csrf_token": token})
            assert (refused.status_code, "earlier sign-in" in refused.text) == (400, True), path


def test_the_key_stays_at_the_server_behind_a_guarded_cookie(app, shared):
    visitor = Visitor(app)
    key = new_key(shared)
    answer = visitor.client.post("/sign-in", data={"csrf_token": visitor.token(), "key": f" {key}\n"})
    assert {"HttpOnly", "SameSite=Lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    with visitor.client.session_transaction() as session:
        assert list(session) == ["sign_in"]
        assert key not in session["sign_in"] + visitor.get("/campaigns").text


@pytest.mark.parametrize(
    "key", ["", "é\0", new_credential(Role.MARKETER), new_credential(Role.DEVICE)], ids=range(4)
)
def test_a_bad_key_is_refused_and_not_shown_again(app, key):
    refused = Visitor(app).post("/sign-in", key=key)
    assert (refused.status_code, "in force" in refused.text) == (401, True)
    assert not key or key not in refused.text


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/campaigns?status=active", "/campaigns?status=active"),
        ("//other.test", "/campaigns"),
        ("/\\other.test", "/campaigns"),
        ("https://other.test", "/campaigns"),
    ],
)
def test_signing_in_leads_on_only_to_the_consoles_own_pages(app, shared, wanted, reached):
    visitor = Visitor(app)
    fields = {"csrf_token": visitor.token(), "key": new_key(shared)}
    assert visitor.client.post("/sign-in", query_string={"next": wanted}, data=fields).location == reached


def test_revoking_a_key_ends_its_sign_ins(app, shared):
    created = shared.operator.CreateApiKey(operator_pb2.CreateApiKeyRequest(role="marketer", holder="Leaver"))
    visitors = [Visitor(app, created.secret) for _ in range(2)]
    assert [visitor.get("/invoices").request.path for visitor in visitors] == ["/invoices"] * 2
    shared.operator.RevokeApiKey(operator_pb2.RevokeApiKeyRequest(name=created.api_key.name))
    assert [visitor.get("/invoices").request.path for visitor in visitors] == ["/sign-in"] * 2


def test_a_cookie_is_worthless_after_signing_out(visitor):
    cookie = visitor.client.get_cookie("horoball-1").value
    visitor.post("/sign-out")
    visitor.client.set_cookie("horoball-1", cookie)
    assert visitor.get("/campaigns").request.path == "/sign-in"


def test_sign_ins_end_when_idle_and_links_work_once_and_expire():
    now = [0.0]
    sign_ins = SignIns(lambda: now[0])
    used, idle = (sign_ins.begin(SignIn("key", None)) for _ in range(2))
    prompt = sign_ins.ticket("key")
    late = sign_ins.ticket("key")
    assert [sign_ins.redeem(prompt), sign_ins.redeem(prompt)] == ["key", None]
    now[0] = TICKET_SECONDS + 1
    assert (sign_ins.redeem(late), sign_ins.find(used).key) == (None, "key")
    now[0] = IDLE_SECONDS + 1
    assert (sign_ins.find(used).key, sign_ins.find(idle)) == ("key", None)


@pytest.mark.parametrize("path", ["/sign-in", "/campaigns", "/static/console.css", "/nothing"])
def test_an_unknown_host_is_refused_and_every_answer_has_the_policy(visitor, path):
    assert visitor.client.get(path, headers={"Host": "other.test"}).status_code == 400
    with visitor.get(path) as answer:
        policy = answer.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_behind_a_proxy_cookies_need_tls_and_only_its_name_is_answered(shared):
    client = console_app(shared, behind_proxy=True, hosts=("ads.test",)).test_client()
    answer = client.get("/sign-in", base_url="http://ads.test")
    assert answer.headers["Set-Cookie"].startswith("__Host-")
    assert "Secure" in answer.headers["Set-Cookie"].split("; ")
    assert client.get("/sign-in", base_url="http://localhost").status_code == 400


def test_one_marketer_sees_and_changes_nothing_of_another(app, shared, visitor):
    key = new_key(shared)
    owner = Visitor(app, key)
    path = launch(owner, **{"variants-0-title": "Secret plan"}).request.path
    owner.post("/audiences/save", title="Secret people")
    stub = MarketerServiceStub(shared.channel(key))
    [saved] = stub.ListSavedAudiences(marketer_pb2.ListSavedAudiencesRequest()).saved_audiences
    draft = filled(owner, **{"variants-0-title": "Secret draft"})
    reviewed = Fields(draft.review()).values
    del reviewed["csrf_token"]
    audience = f"/audiences/{saved.name.split('/')[1]}"
    answers = [
        *(visitor.get(path + end) for end in ("", "/results.csv")),
        *(visitor.post(path + end) for end in ("/pause", "/end")),
        visitor.post("/campaigns/drafts/1/copy", campaign=path[1:]),
        visitor.post(f"{draft.path}/launch", **reviewed),
        visitor.get(audience),
        *(visitor.post(audience + end, title="Mine") for end in ("", "/rename", "/delete")),
    ]
    assert {answer.status_code for answer in answers} == {404}
    lists = [
        visitor.get(page) for page in ("/campaigns", "/audiences", "/campaigns/new", "/campaigns/results.csv")
    ]
    lists += [visitor.get(page) for page in (draft.path, editing(owner, path).path)]
    assert not any("Secret" in answer.text for answer in answers + lists)
    assert "Secret plan Active" in text_of(owner.get(path))


def test_users_text_stays_text(app, shared):
    hostile = f"\"'>{HOSTILE_NAME}{{{{ 7 * 7 }}}}"
    visitor = Visitor(app, new_key(shared, holder=hostile))
    audience = '{"all_of": [{"any_of": ["hostile"]}]}'
    shown = launch(visitor, sponsor=hostile, audience=f"0 {audience}", **{"variants-0-title": hostile})
    visitor.post("/audiences/save", title=hostile, audience=audience)
    form = editing(visitor, shown.request.path)
    for answer in (
        shown,
        form.review(**{"variants-0-body": hostile}),
        visitor.get(form.path),
        visitor.get("/campaigns"),
        visitor.get("/campaigns", query_string={"query": hostile}),
        visitor.get("/audiences"),
        visitor.get("/audiences/new", query_string={"audience": audience}),
        visitor.post("/audiences/answer", audience=audience),
        visitor.get("/audiences/categories"),
    ):
        assert (answer.status_code, "&lt;img" in answer.text, "<img src=x" in answer.text) == (
            200,
            True,
            False,
        )


def test_with_the_coordinator_down_a_page_says_so_and_keeps_the_form(world):
    app = console_app(world)
    key = new_key(world)
    visitor = Visitor(app, key)
    world.stop_coordinator()
    assert "not answering" in text_of(visitor.get("/campaigns"))
    assert "cannot be checked" in text_of(Visitor(app).post("/sign-in", key=key))
    kept = visitor.post("/audiences/1/rename", title="Kept title")
    assert (kept.status_code, 'name="title" value="Kept title"' in kept.text) == (503, True)


@pytest.mark.parametrize(
    ("site", "is_kept"), [("same-origin", True), ("same-site", False), ("cross-site", False)]
)
def test_only_the_consoles_own_forms_are_kept_for_another_sign_in(visitor, site, is_kept):
    options = {"data": {"sponsor": "Kept sponsor", "key": "Kept key"}, "headers": {"Sec-Fetch-Site": site}}
    assert ("Kept sponsor" in visitor.client.post("/campaigns/1/pause", **options).text) == is_kept
    assert "Kept key" not in visitor.client.post("/sign-in", **options).text
