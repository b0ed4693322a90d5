"""Segments that cannot meet their target, and are then never flagged."""

import numpy as np
import pytest

from plugin_threshold import DecisionRule, InfeasibleError, assess_rule, assess_threshold, find_threshold

GOAL = {"metric": "recall", "constraints": "each(precision) >= 0.9"}


def rows(seed):
    random = np.random.default_rng(seed)
    species = np.repeat(["owl", "tit", "wren"], 400)
    scores = random.random(1200).round(2)
    y = random.random(1200) < np.where(species == "tit", 0.5 * (scores < 0.9), 1.5 * scores)
    return y.astype(int), scores, species


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("average", ["auto", "macro"])
@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
def test_the_others_get_their_own_thresholds(seed, average, sign, direction):
    y, scores, species = rows(seed)
    scores = sign * scores
    options = {"segments": species, "average": average, "direction": direction, **GOAL}
    with pytest.raises(InfeasibleError, match=r"'tit'.*on_infeasible='never'"):
        find_threshold(y, scores, **options)
    result = find_threshold(y, scores, on_infeasible="never", **options)
    assert result.infeasible == result.to_dict()["infeasible"] == ["tit"]

    predicted = DecisionRule.from_dict(result.rule.to_dict()).predict(scores, segments=species)
    assert not predicted[species == "tit"].any()
    for name in ("owl", "wren"):
        own = species == name
        alone = find_threshold(y[own], scores[own], "recall", constraints="precision >= 0.9", direction=direction)
        assert predicted[own] @ y[own] == alone.confusion.tp


def test_the_target_is_judged_on_the_segments_that_are_flagged():
    y, scores, species = rows(0)
    tuned = assess_threshold(y, scores, segments=species, on_infeasible="never", **GOAL)
    assert "Never flag 'tit'" in str(tuned)
    assert tuned.targets == {"each(precision) >= 0.9": "unclear"}
    easier = assess_rule(tuned.result, *rows(1)[:2], segments=species, constraints="each(precision) >= 0.7")
    assert easier.targets == {"each(precision) >= 0.7": "met"}


def test_with_a_population():
    y, scores, species = rows(0)
    labelled = slice(None, None, 3)
    options = {"segments": species[labelled], "population": (scores, species), "on_infeasible": "never", **GOAL}
    result = find_threshold(y[labelled], scores[labelled], **options)
    assert result.infeasible == ["tit"]
    assert y[result.predict(scores, segments=species) == 1].mean() == pytest.approx(0.9, abs=0.04)
    assert assess_threshold(y[labelled], scores[labelled], **options).result.rule == result.rule


def test_it_needs_a_target_on_each_segment():
    y, scores, species = rows(0)
    with pytest.raises(ValueError, match=r"each\(precision\)"):
        find_threshold(y, scores, "recall", constraints="precision >= 0.9", segments=species, on_infeasible="never")
