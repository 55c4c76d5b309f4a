import numpy as np
import pytest

from horoball.private_sum.policy import Policy
from horoball.schema.taxonomy import NO_PARENT
from horoball_simulator.evaluation import baselines, hierarchy, ranking, report, study
from horoball_simulator.evaluation.split import split
from tests.tastes import SCHEMA, people, tree

pytestmark = pytest.mark.slow

SPLIT = split(SCHEMA, people(1_500), np.random.default_rng(0))


def test_tested_people_are_unseen_and_lose_a_fifth_of_their_likes():
    assert not set(SPLIT.whole) & set(SPLIT.training)
    assert not (SPLIT.hidden_likes & SPLIT.visible_likes).any()
    assert SPLIT.hidden_likes.sum(axis=1).tolist() == [len(person.likes) // 5 for person in SPLIT.whole]


def test_a_population_with_nobody_to_test_is_refused(refused):
    with refused("POPULATION_TOO_SMALL"):
        split(SCHEMA, [SCHEMA.person(["0"])] * 50, np.random.default_rng(0))


def test_an_oracle_is_perfect_and_ties_are_chance():
    oracle = ranking.quality(SPLIT, SPLIT.hidden_likes * 1.0)
    blind = ranking.quality(SPLIT, np.zeros(SPLIT.hidden_likes.shape))
    assert (oracle.hr10, oracle.recall20, oracle.auc, oracle.like_vs_dislike) == pytest.approx((1, 1, 1, 1))
    assert blind.auc == pytest.approx(0.5, abs=0.1)
    assert blind.hr10 == pytest.approx(10 / SPLIT.candidates.sum(axis=1).mean(), abs=0.06)


def test_the_hit_rate_is_the_mean_of_the_sampled_protocol():
    ranked = np.arange(400) == 37
    random = np.random.default_rng(0)
    sampled = np.mean([(random.choice(399, 99, replace=False) < 37).sum() < 10 for _ in range(4_000)])
    assert ranking._hit_rate([ranked]) == pytest.approx(sampled, abs=0.03)


def test_ease_is_ridge_regression_on_the_other_categories():
    likes = SPLIT.training_likes.toarray()
    target = SCHEMA.taxonomy.index["1.1.1"]
    others = np.delete(likes, target, axis=1)
    gram = others.T @ others + baselines.EASE_PENALTY * np.eye(others.shape[1])
    expected = np.delete(SPLIT.visible_likes, target, axis=1) @ np.linalg.solve(
        gram, others.T @ likes[:, target]
    )
    np.testing.assert_allclose(baselines.ease(SPLIT)[:, target], expected, atol=1e-6)


def test_ranks_count_the_rivals_that_are_nearer_than_an_ancestor():
    taxonomy = tree(2, 1)
    points = np.array(
        [[0.0, 0], [0.5, 0], [0.4, 0], [0.55, 0]]
    )  # "0.0" lies nearer to "1" and "1.0" than to "0".
    assert hierarchy.ranks(taxonomy, points, taxonomy.lineage[:, 1:]) == hierarchy.Ranks(2, (1 / 3 + 1) / 2)


def test_a_hidden_link_is_not_among_the_known_ones():
    known, hidden = hierarchy.hide_links(SCHEMA.taxonomy, np.random.default_rng(0))
    assert (hidden != NO_PARENT).any()
    for lineage, row in zip(SCHEMA.taxonomy.lineage, np.hstack([known, hidden]), strict=True):
        assert sorted(row[row != NO_PARENT]) == sorted(
            ancestor for ancestor in lineage[1:] if ancestor != NO_PARENT
        )


def test_a_full_study_fills_a_page_that_needs_no_other_file(monkeypatch):
    monkeypatch.setattr(study, "PAPER_DIMENSIONS", ())
    monkeypatch.setattr(study, "EPSILONS", (1.0,))
    monkeypatch.setattr("horoball_server.learning.item_model.embedding.STEPS", 2)
    findings = study.evaluate(SCHEMA, people(150), policy=Policy())
    page = report.render(findings, title="<shop>")
    assert [point.at for point in findings.by_epsilon] == [1, 4]
    assert findings.by_round[-1].quality == findings.quality[study.OURS]
    assert findings.fit[study.BASELINE_ALONE] != findings.fit["paper: average user"]
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 3
    assert all(
        words in page for words in ("&lt;shop&gt;", "Table 1", "always unknown", *study.PAPER_OBJECTIVES)
    )
