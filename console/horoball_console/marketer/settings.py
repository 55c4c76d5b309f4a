"""A campaign's settings in a marketer's words, for its page and for the last step before it is launched or changed."""

from datetime import datetime
from zoneinfo import ZoneInfo

from horoball_console import coordinator
from horoball_console.display import times
from horoball_console.marketer.sized_audience import paths_of
from horoball_marketer import Campaign, Experiment, Variant
from horoball_wording import experiment as experiment_words
from horoball_wording import languages
from horoball_wording.audience import read_back

_PARTS = {
    "title": "Headline",
    "body": "Text",
    "link": "Link",
    "coupon_code": "Coupon code",
    "alt_text": "What the picture shows",
}


def of(campaign: Campaign, zone: ZoneInfo, *, starts_at_once: bool = False) -> dict[str, str]:
    """Return all of a campaign's settings but its offer, by label, with its times in a time zone."""
    currency = coordinator.currency()
    cap = campaign.frequency_cap

    def when(moment: datetime) -> str:
        return times.minute(moment, zone)

    found = {
        "Audience": read_back(campaign.audience_in_words, currency),
        "Size": f"{campaign.size:,} people" if campaign.size else "",
        "Start": "At once" if starts_at_once else when(campaign.start_time),
        "End": when(campaign.end_time),
        "Price": f"{currency.write(campaign.price_minor)} for each accepted offer",
        "Budget": currency.write(campaign.budget_minor),
        "Views": f"At most {cap.views} a person{', each day' if cap.daily else ''}",
    }
    if campaign.stop_time:
        found["End"] = f"{when(campaign.stop_time)}. It was planned for {when(campaign.end_time)}"
    return found | (_of_experiment(campaign.experiment) if campaign.experiment else {})


def changes(old: Campaign, new: Campaign, zone: ZoneInfo) -> dict[str, tuple[str, str]]:
    """Return each setting and each part of the offer that differs, by label, as it was and as it will be."""
    before = _of_offer(old) | of(old, zone)
    after = _of_offer(new) | of(new, zone)
    pairs = {label: (before.get(label, ""), after.get(label, "")) for label in after | before}
    return {label: (was, will_be) for label, (was, will_be) in pairs.items() if was != will_be}


def _of_experiment(experiment: Experiment) -> dict[str, str]:
    holdout = experiment.holdout_percent
    found = {"Control group": f"{holdout}% of people are shown nothing" if holdout else "None"}
    if len(experiment.variants) > 1:
        found["Versions"] = ", ".join(
            f"{each.name} to {each.percent}% of people" for each in experiment.variants
        )
    for goal in experiment.goals:
        in_words = experiment_words.goal_in_words(goal, paths_of(goal.categories), coordinator.currency())
        found[f"Goal: {goal.name}"] = in_words[0].upper() + in_words[1:]
    if experiment.window:
        length = experiment_words.duration(experiment.window)
        found["Counted for"] = f"{length} from when each person is first offered it"
    return found


def _of_offer(campaign: Campaign) -> dict[str, str]:
    variants = campaign.experiment.variants if campaign.experiment else [Variant(campaign.creative)]
    found = {"From": campaign.sponsor}
    for place, variant in enumerate(variants):
        suffix = f" of version {variant.name}" if place else ""
        creative = variant.creative
        found |= {label + suffix: getattr(creative, name) for name, label in _PARTS.items()}
        found[f"Picture{suffix}"] = creative.picture and f"Picture {creative.picture[:6]}"
        found[f"Language{suffix}"] = languages.name(creative.language)
        for words in creative.translations:
            lines = filter(None, (words.title, words.body, words.alt_text))
            found[f"{languages.name(words.language)} translation{suffix}"] = "\n".join(lines)
    return found
