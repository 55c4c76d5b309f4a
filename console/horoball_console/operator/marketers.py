"""The operator's pages for marketers: adding one, its trust, limits and sponsors' names, and the least price."""

from typing import Any

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import Form, HiddenField, StringField
from wtforms.validators import InputRequired

from horoball.credentials import Role
from horoball.errors import NotFoundError, RefusedError
from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import REFUSALS, in_plain_words, reported, shown_at
from horoball_console.forms import MoneyField, tidy
from horoball_console.operator import keys, lists
from horoball_console.operator.keys import KeyForm
from horoball_marketer import Marketer
from horoball_wording.operating import counted, rejected_among

blueprint = Blueprint("marketers", __name__, url_prefix="/operator/marketers")

LIMITS = ("credit_limit_minor", "carry_limit_minor")
LIMITS_CHANGED = (
    "Nothing was saved, because this marketer's terms changed while you had the page open. The page now shows them, "
    "with what you typed. Save again if you still mean it."
)
MOST_NAMED = 3
"""The most campaigns that one message names. Messages travel in the browser's cookie, which is small."""


class PriceForm(Form):
    """The form that sets the least price of an accepted offer."""

    price = MoneyField(
        "Least price",
        [InputRequired("Enter an amount.")],
        description="What a new campaign must pay, at least, for each accepted offer.",
    )


class LimitsForm(Form):
    """The form that sets a marketer's limits. It also holds them as they were when it was opened, with their etag."""

    credit_limit_minor = MoneyField(
        "Credit limit",
        description="The most that its budgets and unpaid bills may add up to. Empty means no limit.",
    )
    carry_limit_minor = MoneyField(
        "Carry limit",
        description="Results that are too small to bill are carried, and billed together later. Past this sum they "
        "are billed at once. Empty means the default.",
    )
    old_credit_limit_minor = HiddenField()
    old_carry_limit_minor = HiddenField()
    etag = HiddenField(validators=[InputRequired()])

    @classmethod
    def of(cls, marketer: Marketer, **typed: int | None) -> "LimitsForm":
        """Return the form for a marketer as it is now, with any limits that the operator has already typed."""
        stored = {
            "credit_limit_minor": marketer.credit_limit_minor,
            "carry_limit_minor": marketer.carry_limit_minor if marketer.has_own_carry_limit else None,
        }
        old = {f"old_{name}": str(limit) for name, limit in stored.items()}
        return cls(data=stored | typed | old | {"etag": marketer.etag})

    def changes(self) -> dict[str, int | None]:
        """Return the limits that differ from what the form showed when it was opened."""
        return {name: self[name].data for name in LIMITS if str(self[name].data) != self[f"old_{name}"].data}


class SponsorForm(Form):
    """The form that gives a sponsor's name to a marketer."""

    sponsor = StringField(
        "Give it a name",
        [InputRequired("Enter a name.")],
        filters=[tidy],
        description="If another marketer has exactly this name, it loses it.",
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _everyone()


@blueprint.post("")
def add() -> ResponseReturnValue:
    form = KeyForm(request.form)
    if form.validate():
        with shown_at(form.holder):
            return keys.issue(Role.MARKETER, form.holder.data, form.request_id.data, is_new_marketer=True)
    return _everyone(marketer_form=form), 400


@blueprint.post("/operators")
def add_operator() -> ResponseReturnValue:
    form = KeyForm(request.form, prefix="operator")
    if form.validate():
        with shown_at(form.holder):
            return keys.issue(Role.OPERATOR, form.holder.data, form.request_id.data)
    return _everyone(operator_form=form), 400


@blueprint.post("/least-price")
def set_price() -> ResponseReturnValue:
    form = PriceForm(request.form)
    if form.validate():
        with shown_at(form.price):
            coordinator.operator().SetLeastPrice(pb.SetLeastPriceRequest(least_price_minor=form.price.data))
            flash(
                f"New campaigns must now pay at least {coordinator.currency().write(form.price.data)}.",
                "done",
            )
            return redirect(url_for(".index"), 303)
    return _everyone(price_form=form), 400


# A holder is any text, so it travels in the query.
@blueprint.get("/account")
def show() -> ResponseReturnValue:
    return _account(_marketer())


@blueprint.post("/account/keys")
def add_key() -> ResponseReturnValue:
    return keys.issue(Role.MARKETER, _marketer().holder, request.form["request_id"])


@blueprint.post("/account/trust")
def set_trust() -> ResponseReturnValue:
    is_trusted = request.form["trusted"] == "yes"
    try:
        done = _update(request.form["etag"], trusted=is_trusted)
    except REFUSALS as error:
        flash(in_plain_words(error), "problem")
        return _back()
    if is_trusted:
        _report_trust(done)
    else:
        flash("You now review its new and edited campaigns. Those that are running go on.", "done")
    return _back()


@blueprint.post("/account/limits")
def set_limits() -> ResponseReturnValue:
    form = LimitsForm(request.form)
    if form.validate():
        if not (changes := form.changes()):
            return _back("You changed no limit, so nothing was saved.")
        with shown_at(form.credit_limit_minor, form.carry_limit_minor):
            try:
                _update(form.etag.data, **changes)
            except RefusedError as error:
                if error.reason != "MARKETER_CHANGED":
                    raise
                flash(LIMITS_CHANGED, "problem")
                marketer = _marketer()
                return _account(marketer, limits_form=LimitsForm.of(marketer, **changes)), 409
            return _back("The limits are saved.")
    return _account(_marketer(), limits_form=form), 400


@blueprint.post("/account/carried")
def bill_carried() -> ResponseReturnValue:
    amount_minor = request.form.get("amount_minor", 0, type=int)
    with reported(
        f"{coordinator.currency().write(amount_minor)} is billed, and will be on its next invoice."
    ):
        coordinator.operator().BillCarriedSum(
            pb.BillCarriedSumRequest(marketer=_holder(), amount_minor=amount_minor)
        )
    return _back()


@blueprint.post("/account/sponsors")
def assign_sponsor() -> ResponseReturnValue:
    form = SponsorForm(request.form)
    if form.validate():
        with shown_at(form.sponsor):
            name = form.sponsor.data
            owners = [marketer.holder for marketer in lists.marketers() if name in marketer.sponsors]
            coordinator.operator().AssignSponsor(pb.AssignSponsorRequest(sponsor=name, marketer=_holder()))
            if owners and owners != [_holder()]:
                flash(
                    f"{owners[0]} has lost it. Its campaigns under that name run until you take them down.",
                    "warning",
                )
            return _back(f"The name {name} now belongs to this marketer.")
    return _account(_marketer(), sponsor_form=form), 400


@blueprint.post("/account/sponsors/free")
def free_sponsor() -> ResponseReturnValue:
    name = request.form["sponsor"]
    if name not in _marketer().sponsors:
        flash("This marketer no longer has that name, so nothing was changed.", "warning")
        return _back()
    coordinator.operator().AssignSponsor(pb.AssignSponsorRequest(sponsor=name))
    return _back("The name is free for anyone.")


def _update(etag: str, **changes: Any) -> pb.UpdateMarketerResponse:
    fields: Any = {
        "marketer": {"holder": _holder(), "etag": etag, **changes},
        "update_mask": {"paths": list(changes)},
    }
    return coordinator.operator().UpdateMarketer(pb.UpdateMarketerRequest(**fields))


def _report_trust(done: pb.UpdateMarketerResponse) -> None:
    """Say that a marketer is trusted, and what became of the campaigns that were waiting."""
    rejected = rejected_among(done)
    message = "It is trusted, so its campaigns no longer wait for you."
    if approved := len(done.reviewed_campaigns) - len(rejected):
        message += f" {counted(approved, 'waiting campaign is', 'waiting campaigns are')} approved."
    flash(message, "done")
    for campaign in rejected[:MOST_NAMED]:
        flash(f'"{campaign.creative.title}" was rejected, not approved. {campaign.review.reason}', "warning")
    if more := len(rejected[MOST_NAMED:]):
        flash(f"{counted(more, 'more was', 'more were')} rejected too. Its campaigns say why.", "warning")


def _holder() -> str:
    if not (holder := request.args.get("holder")):
        raise NotFoundError("UNKNOWN_MARKETER", "Choose a marketer from the list.")
    return holder


def _marketer() -> Marketer:
    for marketer in lists.marketers():
        if marketer.holder == _holder():
            return marketer
    raise NotFoundError("UNKNOWN_MARKETER", "There is no such marketer.")


def _back(done: str = "") -> ResponseReturnValue:
    if done:
        flash(done, "done")
    return redirect(url_for(".show", holder=_holder()), 303)


def _everyone(**posted: Form) -> str:
    """Render the page of all marketers and operators. A form that was refused is shown in place of its empty one."""
    forms = {
        "marketer_form": KeyForm(),
        "operator_form": KeyForm(prefix="operator"),
        "price_form": PriceForm(price=g.sign_in.identity.least_price_minor),
    }
    in_force = lists.api_keys()
    return render_template(
        "operator/marketers.html",
        marketers=lists.marketers(),
        with_keys={key.holder for key in in_force if key.role == Role.MARKETER},
        operator_keys=[key for key in in_force if key.role == Role.OPERATOR],
        **forms | posted,
    )


def _account(marketer: Marketer, **posted: Form) -> str:
    """Render one marketer's page. A form that was refused is shown in place of its fresh one."""
    forms = {"limits_form": LimitsForm.of(marketer), "sponsor_form": SponsorForm(), "key_form": KeyForm()}
    return render_template(
        "operator/marketer.html",
        marketer=marketer,
        waiting=len(lists.campaigns(waiting=True, marketer=marketer.holder)),
        keys=[key for key in lists.api_keys() if (key.role, key.holder) == (Role.MARKETER, marketer.holder)],
        **forms | posted,
    )
