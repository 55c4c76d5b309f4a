"""`horoball phone`: one person's phone in the terminal.

It uses only what `horoball_sdk` exports, as an app would.
"""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

from horoball.clock import DAY_SECONDS, in_words
from horoball.credentials import Role, role_of
from horoball.errors import InvalidError, NotFoundError
from horoball.files import new_folder, replacing, write_secret
from horoball.limits import MAX_PURCHASE_DAYS
from horoball_cli.render.terminal import labelled, say, table, warn
from horoball_sdk import AppConfig, Offer, Profile, Purpose
from horoball_wording.money import Currency

NOTICE_VERSION = "terminal-3"
"""The version of the consent questions, which the phone stores, with the days that they state, beside the answers."""
QUESTIONS = {
    "offers": "Show me offers, chosen on this phone by what I like and buy",
    "training": "Add my interests and purchases to noisy sums that improve the model",
    "measurement": "Add what I do with offers, and what I buy, to noisy campaign totals",
}
MOST_LISTED = 20
"""The most offers that `offers` lists, and the most unmatched names that `import` lists unasked."""
DEFAULT_HOME = Path("phone")

phone_app = Typer()

Home = Annotated[Path, Option(envvar="HOROBALL_PHONE", help="The phone's folder.")]
Categories = Annotated[list[str], Argument(help="Ids, names or paths.")]
OfferId = Annotated[int, Argument(metavar="OFFER", help="The number that `offers` shows.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Answer yes to every question.")]


@phone_app.command()
def join(
    app_file: Annotated[Path, Argument(help="An operator's app.json, or the join file from `horoball dev`.")],
    code: Annotated[str, Option(help="Your enrolment code. A join file has one of its own.")] = "",
    afresh: Annotated[
        bool, Option("--afresh", help="Enrol a folder that was restored from a backup.")
    ] = False,
    yes: Yes = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Ask for consent, and enrol at the next sync."""
    config = AppConfig.load(app_file)
    if role_of(code or config.enrolment_code) is not Role.ENROLMENT:
        problem = "That is not an enrolment code." if code else f"{app_file} holds no enrolment code."
        raise InvalidError(
            "BAD_CODE", f"{problem} Give the one from your operator with --code.", field="code"
        )
    say(f"This phone keeps what you buy for {config.history_days} days.")
    purposes = [purpose for purpose in Purpose if yes or confirm(QUESTIONS[purpose])]
    if not purposes:
        say("You agreed to nothing, so nothing was stored.")
        return
    adult = yes or confirm("I am an adult")
    settings = replace(config, enrolment_code="").to_json().encode()
    if not (home / "app.json").is_file():
        with new_folder(home) as draft:
            draft.chmod(0o700)
            write_secret(draft / "app.json", settings)
    with Profile(home / "profile.db", config) as profile, profile.batch():
        for declined in set(Purpose).difference(purposes):
            profile.withdraw(declined)
        profile.consent(*purposes, notice_version=f"{NOTICE_VERSION}.{config.history_days}")
        profile.declare_adult(adult)
        if code or afresh or not profile.enrolled:
            profile.enrol(code or config.enrolment_code, afresh=afresh)
    write_secret(home / "app.json", settings)  # Last, since the profile refuses another deployment's.
    say("Joined. Say what you like with `horoball phone like`, then run `horoball phone sync`.")


@phone_app.command()
def like(categories: Categories, home: Home = DEFAULT_HOME) -> None:
    """Say that you like these."""
    with _opened(home) as profile:
        profile.like(*_known(profile, categories))


@phone_app.command()
def dislike(categories: Categories, home: Home = DEFAULT_HOME) -> None:
    """Say that you dislike these. No offer will be for them."""
    with _opened(home) as profile:
        profile.dislike(*_known(profile, categories))


@phone_app.command()
def remove(categories: Categories, home: Home = DEFAULT_HOME) -> None:
    """Take back what you or an import said of these."""
    with _opened(home) as profile:
        profile.remove(*categories)


@phone_app.command("set")
def set_attribute(
    name: Annotated[str, Argument(help="The attribute, such as age.")],
    value: Annotated[str | None, Argument(help="One of its values.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Set an attribute, or with no value forget it."""
    with _opened(home) as profile:
        if value is not None and (schema := profile.schema()):
            schema.attributes[schema.resolve_attribute(name)].resolve(value)
        profile.set_attribute(name, value)


@phone_app.command("import")
def import_interests(
    path: Annotated[Path, Argument(help="The download, or the file.")],
    unmatched: Annotated[bool, Option("--unmatched", help="List every name that did not match.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """Read interests from a download of Facebook, Instagram, X, LinkedIn or Spotify, a CSV file or a workbook."""
    with _opened(home) as profile:
        found = profile.import_interests(path)
    for note in found.notes:
        warn(note)
    say(f"Imported {len(found.matched):,} interests. {len(found.unmatched):,} names did not match.")
    if len(found.unmatched) > MOST_LISTED and not unmatched:
        say("Add --unmatched to list them.")
    elif found.unmatched:
        table(["Name", "Why"], [[entry.name, entry.reason] for entry in found.unmatched])


@phone_app.command()
def interests(home: Home = DEFAULT_HOME) -> None:
    """Show what the phone holds, and what its model guesses."""
    with _opened(home) as profile:
        rows = [
            [
                interest.path or f"{interest.category_id} (not in the taxonomy)",
                "like" if interest.liked else "dislike",
                f"{interest.source}, sensitive and unused" if interest.sensitive else interest.source,
            ]
            for interest in profile.interests()
        ]
        rows += [[name, value, "attribute"] for name, value in profile.attributes().items()]
        if profile.schema():
            rows += [[guess.path, f"{guess.chance:.0%}", "guess"] for guess in profile.guesses(5)]
    table(["About", "", "Source"], rows)


@phone_app.command()
def sync(home: Home = DEFAULT_HOME) -> None:
    """Fetch the model and the catalog, and report to the open rounds."""
    with _opened(home) as profile:
        result = profile.sync()
        privacy = profile.privacy()
    if result.erased:
        say("The coordinator has forgotten this phone.")
    if result.error:
        raise result.error
    say(f"{result.outcome.capitalize()}. Rounds completed: {', '.join(result.reported) or 'none'}.")
    for refusal in result.refusals:
        say(f"A report was not counted. {refusal}", "yellow")
    if error := result.clock_error_seconds:
        say(
            f"This machine's clock is {abs(error) / 60:,.0f} minutes {'fast' if error > 0 else 'slow'}.",
            "yellow",
        )
    if result.upgrade_needed:
        say("Upgrade Horoball to take part in full.", "yellow")
    say(f"{result.downloaded_bytes:,} bytes down, {result.uploaded_bytes:,} up.")
    say(f"Privacy: epsilon {privacy.epsilon_spent:.2f} of {privacy.epsilon:g} spent in the last period.")
    say(f"Sync again in {result.next_sync_seconds:,.0f} s.")


@phone_app.command()
def offers(home: Home = DEFAULT_HOME) -> None:
    """Show new offers, and those you have already seen."""
    with _opened(home) as profile:
        for offer in profile.offers():
            profile.mark_shown(offer)
        rows = [
            [
                offer.id,
                offer.sponsor,
                _offer_in_words(offer),
                "accepted" if offer.accepted else "",
            ]
            for offer in profile.shown_offers(MOST_LISTED)
        ]
        obstacle = profile.why_no_offers()
    if rows:
        table(["Offer", "Sponsor", "Title", ""], rows)
    else:
        say(f"No offers now: {obstacle}." if obstacle else "No offers now.")


@phone_app.command()
def wallet(home: Home = DEFAULT_HOME) -> None:
    """Show the offers that you have accepted. `accept` shows one's link and code again."""
    with _opened(home) as profile:
        rows = [[offer.id, offer.sponsor, offer.title, in_words(offer.ends_at)] for offer in profile.wallet()]
    if rows:
        table(["Offer", "Sponsor", "Title", "Ends"], rows)
    else:
        say("Your wallet is empty.")


@phone_app.command()
def schema(out: Annotated[Path, Argument(help="The file to write.")], home: Home = DEFAULT_HOME) -> None:
    """Save the taxonomy and attributes, for an app to show before its first sync."""
    with _opened(home) as profile, replacing(out) as draft:
        draft.write_bytes(profile.schema_file())


@phone_app.command()
def why(offer_id: OfferId, home: Home = DEFAULT_HOME) -> None:
    """Say why the phone chose an offer."""
    with _opened(home) as profile:
        say("\n".join(_offer(profile, offer_id).reasons))


@phone_app.command()
def picture(
    offer_id: OfferId,
    out: Annotated[Path, Argument(help="The WebP file to write.")],
    home: Home = DEFAULT_HOME,
) -> None:
    """Save an offer's picture, which an earlier sync has fetched."""
    with _opened(home) as profile:
        content = profile.picture(_offer(profile, offer_id))
    if content is None:
        raise NotFoundError("NO_PICTURE", "The offer has no picture, or no sync has fetched it yet.")
    with replacing(out) as draft:
        draft.write_bytes(content)


@phone_app.command()
def accept(offer_id: OfferId, home: Home = DEFAULT_HOME) -> None:
    """Accept an offer, and see its link and code."""
    with _opened(home) as profile:
        acceptance = profile.accept(_offer(profile, offer_id))
    say(acceptance.notice, "yellow")
    labelled({"Link": acceptance.link, "Code": acceptance.coupon_code})


@phone_app.command()
def dismiss(offer_id: OfferId, home: Home = DEFAULT_HOME) -> None:
    """Hide an offer."""
    with _opened(home) as profile:
        profile.dismiss(_offer(profile, offer_id))


@phone_app.command()
def buy(
    categories: Categories,
    amount: Annotated[
        list[int],
        Option(help="In minor units, such as cents. For a receipt, give it once for each category."),
    ],
    id_: Annotated[str, Option("--id", help="Makes the command safe to repeat.")] = "",
    days_ago: Annotated[int, Option(min=0, max=MAX_PURCHASE_DAYS, help="For an earlier purchase.")] = 0,
    home: Home = DEFAULT_HOME,
) -> None:
    """Record a purchase. It stays on the phone, and counts as an interest."""
    if len(amount) not in (1, len(categories)):
        raise InvalidError("BAD_AMOUNT", "Give --amount once, or once for each category.", field="amount")
    purchase_id = id_ or secrets.token_hex(8)
    at = time.time() - days_ago * DAY_SECONDS if days_ago else None
    with _opened(home) as profile:
        names = _known(profile, categories)
        if len(amount) == 1:
            is_new = profile.record_purchase(*names, amount_minor=amount[0], id=purchase_id, at=at)
        else:
            is_new = profile.record_receipt(zip(names, amount, strict=True), id=purchase_id, at=at)
        if days_ago >= profile.history_days:
            say(f"Not recorded: this phone keeps purchases for {profile.history_days} days.")
        else:
            say("Recorded." if is_new else "That purchase was already recorded.")


@phone_app.command()
def purchases(home: Home = DEFAULT_HOME) -> None:
    """List your purchases, oldest first."""
    with _opened(home) as profile:
        paths = {interest.category_id: interest.path for interest in profile.interests()}
        held = profile.purchases()
    rows = []
    for purchase in held:
        assert isinstance(purchase.at, float)
        when = in_words(purchase.at)
        rows += [
            (purchase.id, when, paths.get(name) or name, f"{amount:,}") for name, amount in purchase.lines
        ]
    table(["Id", "When", "Category", ">Amount"], rows)


@phone_app.command()
def refund(
    id_: Annotated[str, Argument(metavar="ID", help="The id that `purchases` shows.")],
    home: Home = DEFAULT_HOME,
) -> None:
    """Remove a purchase."""
    with _opened(home) as profile:
        if not profile.remove_purchase(id_):
            raise NotFoundError("UNKNOWN_PURCHASE", f"`horoball phone purchases` shows no purchase {id_}.")
    say("Removed.")


@phone_app.command()
def event(name: Annotated[str, Argument(help="Such as visit.")], home: Home = DEFAULT_HOME) -> None:
    """Record something that a campaign may have as its goal."""
    with _opened(home) as profile:
        profile.record_event(name)
    say("Recorded.")


@phone_app.command()
def block(
    name: Annotated[str, Argument(help="The sponsor, or with --topic the category.")],
    topic: Annotated[bool, Option("--topic", help="The name is a category, not a sponsor.")] = False,
    undo: Annotated[bool, Option("--undo", help="Lift the block.")] = False,
    home: Home = DEFAULT_HOME,
) -> None:
    """See nothing more from a sponsor, or about a topic."""
    with _opened(home) as profile:
        set_blocked = profile.block_topic if topic else profile.block_sponsor
        set_blocked(name, blocked=not undo)


@phone_app.command()
def earnings(home: Home = DEFAULT_HOME) -> None:
    """Ask the coordinator what you have earned."""
    with _opened(home) as profile:
        statement = profile.statement()
    shipped = AppConfig.load(home / "app.json").currency
    money = Currency(
        statement.currency, shipped.decimals if shipped.code == statement.currency else None
    ).write
    say(f"Reports: {statement.reports:,}. Earned: {money(statement.earned_minor)}.")
    flat_minor = statement.earned_minor - statement.share_minor
    say(
        f"Your share of what marketers paid: {money(statement.share_minor)}. Flat credits: {money(flat_minor)}."
    )
    say(
        f"Owed {money(statement.owed_minor)}, being paid {money(statement.in_payout_minor)}, "
        f"paid {money(statement.paid_minor)}."
    )


@phone_app.command()
def withdraw(home: Home = DEFAULT_HOME) -> None:
    """Withdraw all consent. Your interests and earnings stay."""
    with _opened(home) as profile:
        profile.withdraw()


@phone_app.command()
def export(
    out: Annotated[Path | None, Option(help="A file to write, in place of printing.")] = None,
    home: Home = DEFAULT_HOME,
) -> None:
    """Export everything that the phone and the coordinator hold on you, as JSON."""
    with _opened(home) as profile:
        exported = profile.export()
    if out:
        write_secret(out, exported.encode())
    else:
        print(exported)


@phone_app.command()
def erase(yes: Yes = False, home: Home = DEFAULT_HOME) -> None:
    """Delete your data here and at the coordinator."""
    with _opened(home) as profile:
        if not yes:
            confirm("Erase everything?", abort=True)
        profile.erase()
        profile.sync()
        pending = profile.erasure_pending
    say("Erased here. Each sync will ask the coordinator until it confirms." if pending else "Erased.")


@contextmanager
def _opened(home: Path) -> Iterator[Profile]:
    if not (home / "app.json").is_file():
        raise NotFoundError("NO_PHONE", f"There is no phone in {home}. Run `horoball phone join` first.")
    with Profile(home / "profile.db", AppConfig.load(home / "app.json")) as profile:
        profile.set_languages(*_languages())
        yield profile


def _languages() -> list[str]:
    """Return the person's languages from the environment, in the order in which gettext looks for them."""
    stated = (os.environ.get(name, "") for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    return next(filter(None, stated), "").split(":")


def _known(profile: Profile, categories: list[str]) -> list[str]:
    """Return the categories, or refuse one that the taxonomy lacks.

    The SDK would keep an unknown name, but one that a person typed is more likely a slip.
    """
    if schema := profile.schema():
        for category in categories:
            schema.taxonomy.resolve(category)
    return categories


def _offer_in_words(offer: Offer) -> str:
    picture_line = f"[Picture: {offer.picture.alt_text}]" if offer.picture else ""
    return "\n".join(filter(None, (offer.title, offer.body, picture_line)))


def _offer(profile: Profile, offer_id: int) -> Offer:
    if (offer := profile.offer(offer_id)) is None:
        raise NotFoundError("UNKNOWN_OFFER", f"`horoball phone offers` shows no offer {offer_id}.")
    return offer
