"""What could not run is refused at once, by `init` and by `serve`, and the extremes that can run do."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w

from horoball import limits
from horoball.model.item_model import OBJECTIVES
from horoball.private_sum import accounting
from horoball.private_sum.policy import Policy
from horoball.private_sum.terms import BOUND
from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.tasks.training import TrainingTask
from horoball.v1 import operator_pb2 as pb
from horoball.wire.public import encode_schema
from horoball_server.coordinator import config_checks
from horoball_server.coordinator.main import serve_coordinator
from horoball_server.coordinator.provisioning import check_deployment
from horoball_server.helper.config import create_helper
from horoball_server.helper.main import serve_helper
from horoball_server.learning.item_model.first_model import first_model
from horoball_server.runtime.settings import CONFIG_FILE
from horoball_simulator.rig import free_ports, in_background
from tests.harness import SCHEMA


@pytest.fixture
def init(horoball, tmp_path, monkeypatch):
    """`horoball init`, which must be refused before the sentence model reads anything, and leave nothing."""
    monkeypatch.setattr("horoball_cli.commands.init.with_suggested_flags", lambda *_: pytest.fail("late"))
    monkeypatch.chdir(tmp_path)

    def run(*options, tree="Food > Coffee\nFood > Tea\n"):
        (tmp_path / "tree.txt").write_text(tree)
        before = set(tmp_path.rglob("*"))
        try:
            horoball("init", "live", "--taxonomy", "tree.txt", *options)
        finally:
            assert set(tmp_path.rglob("*")) == before

    return run


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--epsilon 0.009", "BAD_POLICY"),
        ("--epsilon nan", "BAD_POLICY"),
        ("--phones 99", "BAD_OPTION"),
        ("--flag Food", "BAD_TAXONOMY"),
        ("--database sqlite:///missing/live.db", "BAD_CONFIG"),
        ("--database mysql://127.0.0.1/live", "BAD_CONFIG"),
        *(
            (f"--host={host}", "BAD_HOST")
            for host in ("0.0.0.0", "::", "a..b", "-a.b", "300.1.1.1", "a.b:7443", "https://a.b", "a" * 64)
        ),
    ],
)
def test_init_refuses_options_that_could_not_run(init, refused, options, reason):
    with refused(reason):
        init(*options.split())


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"least_cohort": limits.MAX_COHORT + 1}, "helper.least_cohort"),
        ({"token": "coordinator_cut"}, "helper.token"),
        ({"ca": "-----BEGIN CERTIFICATE-----\ncut"}, "helper.ca"),
        ({"address": "https://127.0.0.1:7444"}, "helper.address"),
        ({"address": "127.0.0.1:7443"}, "listen"),
    ],
)
def test_init_refuses_a_card_that_could_not_work(init, refused, tmp_path, change, field):
    (tmp_path / "helper").mkdir()
    create_helper(tmp_path / "helper").model_copy(update=change).write(tmp_path / "card.toml")
    with refused("BAD_CONFIG", field=field):
        init("--helper", "card.toml")


def test_both_inits_say_which_sqlite_is_needed(init, horoball, refused, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    for command in init, lambda: horoball("helper", "init", "helper"):
        with refused("OLD_SQLITE") as caught:
            command()
        assert "3.35" in str(caught.value)


def test_both_inits_refuse_a_database_that_is_in_use_or_down(
    init, horoball, refused, make_world, new_postgres
):
    used = new_postgres()
    down = f"postgresql://horoball@127.0.0.1:{free_ports(1)[0]}/down"
    make_world(database=used)
    for url, reason in (used, "DATABASE_IN_USE"), (down, "STORAGE_FAILED"):
        with refused(reason):
            init("--database", url)
        with refused(reason):
            horoball("helper", "init", "helper", "--database", url)


def test_a_helper_is_refused_a_least_cohort_that_no_round_holds(horoball, refused, tmp_path):
    with refused("BAD_CONFIG", field="least_cohort"):
        horoball("helper", "init", tmp_path / "helper", "--least-cohort", limits.MAX_COHORT + 1)
    assert list(tmp_path.iterdir()) == []


def test_the_least_epsilon_runs_the_finest_plan(make_world):
    world = make_world(epsilon=0.01, start_cohort=2, plans_per_period=100)
    phones = [world.phone("Tea"), world.phone("Jazz")]
    for phone in phones:
        phone.sync()
    world.settle()
    assert [phone.sync().reported for phone in phones] == [["census"]] * 2
    assert world.finish("rounds/1").round.state == pb.Round.STATE_DONE


def test_a_round_opens_under_the_greatest_least_cohort(make_world):
    world = make_world(least_cohort=limits.MAX_COHORT)
    world.open_load_round()
    [terms] = world.raw_phones(1)[0].check_in().rounds
    terms.check(world.app.policy, deployment=world.app.deployment, now=world.clock.now())
    assert terms.least_cohort == limits.MAX_COHORT


def flat_schema(count, characters):
    names = tuple(str(number).rjust(characters, "x") for number in range(count))
    return Schema(Taxonomy(names, names, np.full(count, NO_PARENT), np.zeros(count, bool)))


def test_the_largest_schema_accepted_can_be_sent_back_with_every_flag(refused):
    with refused("BAD_TAXONOMY", field="schema"):
        config_checks.check_schema(flat_schema(16_621, 500), 16)
    config_checks.check_schema(largest := flat_schema(16_610, 500), 16)
    flagged = Schema(replace(largest.taxonomy, flagged=np.ones(16_610, bool)))
    request = pb.UpdateSchemaRequest(schema=encode_schema(flagged), allow_renaming=True, validate_only=True)
    assert 0.998 < request.ByteSize() / limits.CALL_LIMITS["OperatorService"][0] <= 1


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_training_reports_length_is_known_before_there_is_a_model(objective):
    arrays = first_model(SCHEMA, 3, objective).to_arrays()
    assert TrainingTask(SCHEMA, arrays).length == config_checks.training_length(SCHEMA, 3)


def test_dimensions_and_delta_must_suit_the_schema(refused):
    with refused("BAD_DIMENSIONS"):
        config_checks.check_schema(flat_schema(16_384, 1), 252)  # Its gradients alone fill a report.
    with refused("BAD_CONFIG", field="policy.delta"):
        check_deployment(SCHEMA, Policy(delta=1e-13))


def edited(folder, original, name, value):
    stated = section = tomllib.loads(original)
    *tables, key = name.split(".")
    for table in tables:
        section = section[table]
    section[key] = value
    (folder / CONFIG_FILE).write_text(tomli_w.dumps(stated))
    return folder


def test_a_server_refuses_to_start_on_an_edit_that_could_not_run(world, refused, horoball):
    world.stop_coordinator()
    world.stop_helper()
    edits = {
        (serve_helper, world.deployment.helper): [
            ("least_cohort", limits.MAX_COHORT + 1, None),
            ("token_hashes", [], None),
            ("listen", "127.0.0.1:70000", None),
        ],
        (serve_coordinator, world.deployment.coordinator): [
            ("policy.least_cohort", limits.MAX_COHORT + 1, None),
            ("policy.least_cohort", 1, None),
            ("policy.delta", 1e-300, None),
            ("policy.results_fraction", 1e-300, None),
            ("policy.epsilon", 8, "policy"),
            ("policy.period_seconds", 86_400, None),
            ("deployment", "another", None),
            ("helper.signing_key", "0" * 64, None),
            ("catalog_seconds", 2**62, None),
            ("kept_periods", 2**62, None),
            ("revocation_log", "config.toml/log", None),
        ],
    }
    for (serve, folder), changes in edits.items():
        original = (folder / CONFIG_FILE).read_text()
        for name, value, field in changes:
            server = serve(edited(folder, original, name, value), world.clock)
            with refused("BAD_CONFIG", field=field or name), in_background(server):
                pass
        assert "Wrote" in horoball("backup", world.deployment.folder, "--out", world.folder / "backup.tar")
        (folder / CONFIG_FILE).write_text(original)


@pytest.mark.parametrize(
    ("name", "value"), [("policy.epsilon", 2), ("policy.first_period_start", 1), ("hosts", ["0.0.0.0"])]
)
def test_a_stricter_policy_and_what_an_earlier_version_wrote_still_start(world, name, value):
    world.stop_coordinator()
    folder = world.deployment.coordinator
    edited(folder, (folder / CONFIG_FILE).read_text(), name, value)
    with in_background(serve_coordinator(folder, world.clock, listen="127.0.0.1:0")) as port:
        assert port > 0


def test_a_policy_must_afford_the_noise_of_the_smallest_round_of_the_most_plans(world, refused):
    least_rho = accounting.gaussian_rho(sensitivity=BOUND, scale=limits.MAX_NOISE_SCALE)
    policy = Policy(epsilon=0.01, least_cohort=world.coordinator.config.policy.least_cohort)
    policy = replace(policy, results_fraction=1 - 2_000 * least_rho / policy.rho)
    config = world.coordinator.config.model_copy(update={"policy": policy})
    config_checks.check_config(config, length=10)
    with refused("BAD_CONFIG", field="policy.results_fraction"):
        config_checks.check_config(config.model_copy(update={"plans_per_period": 100}), length=10)
