"""Changes to the shape of a draft: its versions, translations, goals and audience. Each returns a new draft."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate, chain, pairwise

from horoball import limits
from horoball_marketer import Audience, Campaign, Creative, Draft, Experiment, Goal, Translation, Variant

LETTERS = "ABCD"
"""The default names of an experiment's variants."""
DEFAULT_LANGUAGE = "en"
"""The language that an offer's own words are taken to be in at its first translation. The form shows it."""


def draft_of(campaign: Campaign) -> Draft:
    """Return the draft that would launch a campaign as it stands."""
    return Draft(**{name: getattr(campaign, name) for name in Draft.__annotations__})


def copy_of(campaign: Campaign, now: datetime) -> Draft:
    """Return a copy of a campaign. It keeps dates that are still to come, or else runs for as long from its launch."""
    draft = draft_of(campaign)
    if campaign.start_time > now:
        return draft
    return replace(draft, start_time=None, end_time=now + (campaign.end_time - campaign.start_time))


def variants_of(draft: Draft) -> Sequence[Variant]:
    """Return the versions of a draft's offer. There is always at least one."""
    stated = draft.experiment.variants if draft.experiment else ()
    return stated or [Variant(draft.creative or Creative(""))]


def with_variants(draft: Draft, variants: Sequence[Variant]) -> Draft:
    """Return a draft with these versions. It has an experiment only while there is something to compare."""
    experiment = draft.experiment or Experiment(goals=[default_goal(draft.audience)])
    if len(variants) > 1:
        return replace(draft, creative=None, experiment=replace(experiment, variants=tuple(variants)))
    alone = replace(experiment, variants=()) if experiment.holdout_percent else None
    return replace(draft, creative=variants[0].creative, experiment=alone)


def add_variant(draft: Draft) -> Draft:
    """Add a version that starts as the first one does, but for its titles."""
    variants = variants_of(draft)
    first = variants[0].creative
    translations = [replace(words, title="") for words in first.translations]
    added = Variant(replace(first, title="", translations=translations))
    return with_variants(draft, _evened([*variants, added][: limits.MAX_VARIANTS]))


def remove_variant(draft: Draft, place: int) -> Draft:
    """Remove a version, unless it is the only one."""
    kept = [variant for other, variant in enumerate(variants_of(draft)) if other != place]
    return with_variants(draft, _evened(kept)) if kept else draft


def add_translation(draft: Draft, place: int) -> Draft:
    """Add an empty translation to a version."""

    def added(creative: Creative) -> Creative:
        translations = [*creative.translations, Translation("", "")][: limits.MAX_TRANSLATIONS]
        return replace(creative, language=creative.language or DEFAULT_LANGUAGE, translations=translations)

    return _with_creative(draft, place, added)


def remove_translation(draft: Draft, place: int, index: int) -> Draft:
    """Remove one of a version's translations. Without any, its own words need no language."""

    def removed(creative: Creative) -> Creative:
        kept = [words for other, words in enumerate(creative.translations) if other != index]
        return replace(creative, language=creative.language if kept else "", translations=kept)

    return _with_creative(draft, place, removed)


def add_goal(draft: Draft) -> Draft:
    """Add an empty goal to a draft's experiment."""
    return _with_goals(draft, [*_goals(draft), Goal()][: limits.MAX_GOALS])


def remove_goal(draft: Draft, place: int) -> Draft:
    """Remove a goal, unless it is the only one."""
    kept = [goal for other, goal in enumerate(_goals(draft)) if other != place]
    return _with_goals(draft, kept) if kept else draft


def with_audience(draft: Draft, audience: Audience, size: int) -> Draft:
    """Give a draft another audience. A goal that was a purchase in the old audience's categories follows it."""
    goals = [
        replace(goal, categories=promoted(audience)) if follows(goal, draft.audience) else goal
        for goal in _goals(draft)
    ]
    return replace(_with_goals(draft, goals), audience=audience, size=size)


def default_goal(audience: Audience) -> Goal:
    """Return the goal that an experiment starts with: a purchase in the audience's categories."""
    return Goal(promoted(audience))


def follows(goal: Goal, audience: Audience) -> bool:
    """Return True if a goal is a purchase in exactly the categories that a campaign for this audience sells."""
    return not goal.event and set(goal.categories) == set(promoted(audience))


def promoted(audience: Audience) -> tuple[str, ...]:
    """Return the categories that a campaign for an audience most likely sells. For a cross-sell, those not bought."""
    groups = (
        audience.all_of
        or [condition.any_of for condition in audience.not_bought]
        or [condition.any_of for condition in audience.bought]
    )
    return tuple(dict.fromkeys(audience.likely_to_buy or chain(*groups)))


def rescaled(parts: Sequence[int], total: int) -> list[int]:
    """Return whole numbers that add up to `total`, in as nearly the proportions of `parts` as they can be."""
    whole = sum(parts)
    bounds = [round(total * reached / whole) for reached in accumulate(parts, initial=0)]
    return [end - start for start, end in pairwise(bounds)]


def _evened(variants: Sequence[Variant]) -> list[Variant]:
    """Give versions even shares, and let those that were named by their letters take the letters of their places."""
    return [
        Variant(variant.creative, "" if variant.name in LETTERS else variant.name) for variant in variants
    ]


def _with_creative(draft: Draft, place: int, change: Callable[[Creative], Creative]) -> Draft:
    variants = [
        replace(variant, creative=change(variant.creative)) if other == place else variant
        for other, variant in enumerate(variants_of(draft))
    ]
    return with_variants(draft, variants)


def _goals(draft: Draft) -> Sequence[Goal]:
    return draft.experiment.goals if draft.experiment else ()


def _with_goals(draft: Draft, goals: Sequence[Goal]) -> Draft:
    return replace(draft, experiment=draft.experiment and replace(draft.experiment, goals=tuple(goals)))
