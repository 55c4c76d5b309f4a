"""Printing campaigns, their forecasts and their results for people."""

from horoball_cli.render.terminal import labelled, say, table
from horoball_marketer import Campaign, CampaignResults, Creative, Experiment, ExperimentResults, Page, Period
from horoball_wording import answers, billing, figures, times
from horoball_wording import campaign as words
from horoball_wording.audience import read_back
from horoball_wording.experiment import ARM_FIGURES, GAINS, goal_in_words, smallest_gains, verdict, window
from horoball_wording.figures import count_in_words
from horoball_wording.money import Currency


def print_campaigns(campaigns: Page[Campaign], currency: Currency) -> None:
    """Print a few lines for each campaign. A table would fold ids and dates in a terminal of 80 columns."""
    for campaign in campaigns:
        say(f"{campaign.name}  {words.state(campaign)}  {campaign.creative.title}", "bold")
        say(f"  {read_back(campaign.audience_in_words, currency)}\n  {_dates(campaign)}")
        say(f"  Budget: {currency.write(campaign.budget_minor)}. Spend: {_spend(campaign, currency)}.")
    if not campaigns:
        say("No campaigns yet. `horoball campaign create` launches one.")


def print_campaign(campaign: Campaign, currency: Currency) -> None:
    """Print a campaign's state and settings, and its delivery so far."""
    state = f"{words.state(campaign)}\n{campaign.state_note}".strip()
    rows = {
        "Name": campaign.name,
        "State": state if campaign.name else "valid, and not created",
        "Sponsor": campaign.sponsor,
        **_creative_rows(campaign.creative),
        "Audience": read_back(campaign.audience_in_words, currency),
        "Size": f"{campaign.size:,} people" if campaign.size else "",
        "Dates": _dates(campaign),
        "Cap": words.cap(campaign.frequency_cap),
        "Price": f"{currency.write(campaign.price_minor)} per accepted offer",
        "Budget": currency.write(campaign.budget_minor),
        "Pacing": words.pacing(campaign),
        "Reached": count_in_words(campaign.total.reached) if campaign.total else "",
    }
    if campaign.name:
        rows["Spend"] = _spend(campaign, currency)
    if campaign.experiment:
        rows |= _experiment_rows(campaign.experiment, currency)
    labelled(rows)


def print_for_review(campaign: Campaign, currency: Currency) -> None:
    """Print a campaign with the creative of every variant, and the etag that the operator's decision must quote."""
    print_campaign(campaign, currency)
    for variant in campaign.experiment.variants[1:] if campaign.experiment else ():
        say(f"\nVariant {variant.name}", "bold")
        labelled(_creative_rows(variant.creative))
    say(f"\nMarketer: {campaign.marketer}\nEtag: {campaign.review.etag}")


def print_created(campaign: Campaign, currency: Currency) -> None:
    """Print a campaign that was just created or validated, and its forecast."""
    print_campaign(campaign, currency)
    forecast = campaign.forecast
    if forecast is None:
        return
    say()
    if forecast.audience_in_words != campaign.audience_in_words:
        say(read_back(forecast.audience_in_words, currency))
    say(f"Reach: {count_in_words(forecast.reach) if forecast.reach else words.NO_REACH}")
    if forecast.delivery:
        say(f"{words.DELIVERY}: {count_in_words(forecast.delivery)}")
    say(words.schedule(forecast))
    say(words.noise(forecast))
    for sentence in smallest_gains(forecast):
        say(sentence)
    for warning in words.warnings(forecast):
        say(warning, "yellow")


def print_results(found: CampaignResults, currency: Currency) -> None:
    """Print a campaign's results: each period if there are several, the total, and any experiment's figures."""
    campaign = found.campaign
    say(f"{campaign.creative.title} ({campaign.name}, {words.state(campaign)})", "bold")
    spans = list(words.spans(found))
    for label, results in spans if len(spans) > 2 else spans[-1:]:
        say(f"\n{label.title()}: {_dates(results)}")
        rows = [[name, words.stated(results, field, currency)] for field, name in words.FIGURES.items()]
        table(["", ">Estimate (95% interval)"], rows)
    if found.share_heard is not None:
        say(f"\n{words.heard_from(found)}")
    if found.phones_ran_out:
        say(words.RAN_OUT, "yellow")
    if found.experiment:
        _print_experiment_results(found.experiment, currency)
    say("" if spans else words.NO_RESULTS)
    if campaign.billed_minor is not None:
        say(billing.outcome(campaign, currency))
    if found.next_results_time:
        say(f"The next round of results opens at {times.minute(found.next_results_time)}.")


def _print_experiment_results(results: ExperimentResults, currency: Currency) -> None:
    say(f"\nExperiment: {results.summary}", "bold")
    closes = times.minute(results.close_time)
    say(f"People count once their window has closed. The last closes at {closes}.")
    if not (arms := results.arms):
        return
    rows: list[list[object]] = [
        [field.title(), *(words.stated(arm, field, currency) for arm in arms)] for field in ARM_FIGURES
    ]
    for goals in zip(*(arm.goals for arm in arms), strict=True):
        name = goals[0].goal
        rows.append([f"{name}: converted", *(figures.count(goal.converted) for goal in goals)])
        rows.append([f"{name}: rate", *(figures.count(goal.rate, "{:.2%}".format) for goal in goals)])
        if goals[0].revenue_minor:
            rows.append(
                [f"{name}: revenue", *(figures.count(goal.revenue_minor, currency.write) for goal in goals)]
            )
    table(["", *(f">{arm.name}" for arm in arms)], rows)
    for comparison in results.comparisons:
        say(
            f"\n{comparison.arm} against {comparison.baseline}, on {comparison.goal}: {verdict(comparison.verdict)}"
        )
        table(["", ""], answers.gains(comparison, currency, GAINS))


def _creative_rows(creative: Creative) -> dict[str, str]:
    rows = {
        "Title": creative.title,
        "Body": creative.body,
        "Link": creative.link,
        "Coupon code": creative.coupon_code,
        "Picture": creative.picture,
        "Alt text": creative.alt_text,
        "Language": creative.language,
    }
    for translation in creative.translations:
        rows[f"Title in {translation.language}"] = translation.title
        rows[f"Body in {translation.language}"] = translation.body
        rows[f"Alt text in {translation.language}"] = translation.alt_text
    return rows


def _experiment_rows(experiment: Experiment, currency: Currency) -> dict[str, str]:
    rows = {
        f"Variant {variant.name}": f"{variant.percent}%: {variant.creative.title}"
        for variant in experiment.variants
    }
    rows["Holdout"] = f"{experiment.holdout_percent}%" if experiment.holdout_percent else ""
    for goal in experiment.goals:
        rows[f"Goal {goal.name}"] = goal_in_words(goal, goal.categories, currency)
    rows["Window"] = window(experiment.window) if experiment.window else ""
    return rows


def _spend(campaign: Campaign, currency: Currency) -> str:
    if campaign.billed_minor is not None:
        return " ".join(words.spend(campaign, currency))
    if campaign.total:
        return str(words.spend(campaign, currency))
    return "no results yet"


def _dates(span: Campaign | Period) -> str:
    end = words.end(span) if isinstance(span, Campaign) else span.end_time
    if end < span.start_time:
        return f"ended at {times.minute(end)}, before its start"
    return f"{times.minute(span.start_time)} to {times.minute(end)}"
