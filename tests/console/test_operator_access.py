"""What the operator's pages refuse and report, without a browser."""

from horoball.credentials import Role
from horoball.errors import UnavailableError
from horoball_server.coordinator.jobs.timetable import HELPER_JOB
from tests.console.visitor import Visitor, console_app, new_key, text_of


def test_a_marketer_can_open_or_post_to_no_page_of_the_operators(app, visitor):
    rules = [
        rule
        for rule in app.url_map.iter_rules()
        if ".operator." in app.view_functions[rule.endpoint].__module__
    ]
    assert len(rules) > 15
    for rule in rules:
        _, path = rule.build({"number": 1, "decision": "approve"}, append_unknown=False)
        assert (visitor.post if "POST" in rule.methods else visitor.get)(path).status_code == 403, path


def test_the_overview_names_a_problem_and_a_helper_that_is_down(app, shared, monkeypatch):
    monkeypatch.setitem(shared.server.jobs.problems, HELPER_JOB, "The helper is not answering.")
    text = text_of(Visitor(app, new_key(shared, Role.OPERATOR)).get("/operator"))
    assert all(
        said in text for said in ("need you now", "The helper is not answering.", "Helper Not answering")
    )
    assert all(said in text for said in ("Results and bills Stopped", "Learning Stopped"))


def test_the_overview_shows_a_problem_whole_wherever_it_has_a_colon(app, shared, monkeypatch):
    problem = "Unexpected OSError('[Errno 28] No space left on device: state/catalog')"
    monkeypatch.setitem(shared.server.jobs.problems, "catalog", problem)
    assert problem in text_of(Visitor(app, new_key(shared, Role.OPERATOR)).get("/operator"))


def test_an_operator_is_told_why_a_coordinator_that_answers_cannot_act(app, shared, monkeypatch):
    def refuse(*_):
        raise UnavailableError("STORAGE_FAILED", "The disk is full.")

    monkeypatch.setattr("horoball_server.coordinator.workflows.models.roll_back", refuse)
    operator = Visitor(app, new_key(shared, Role.OPERATOR))
    text = text_of(
        operator.post("/operator/learning/1/roll-back", latest=shared.status().latest_model_version)
    )
    assert "The disk is full." in text
    assert "not answering" not in text


def test_rounds_and_versions_are_named_by_what_they_are_for(make_world):
    world = make_world(start_cohort=2)
    phones = [world.phone("Espresso"), world.phone("Tea")]
    for phone in phones:
        phone.sync()
    world.settle()
    assert [phone.sync().reported for phone in phones] == [["census"]] * 2
    world.settle()
    operator = Visitor(console_app(world), world.deployment.key(Role.OPERATOR))
    assert "Counting interests Round 1" in text_of(operator.get("/operator"))
    versions = text_of(operator.get("/operator/learning"))
    assert "Version 2 Counting interests, in round 1" in versions
    assert "Version 1 Made from your categories" in versions
