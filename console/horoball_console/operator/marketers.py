"""The operator's pages for marketers' terms and sponsors' names, API keys, and the least price."""

from typing import Any

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, Form, SelectField, StringField
from wtforms.validators import InputRequired

from horoball.credentials import Role
from horoball.errors import NotFoundError
from horoball.v1 import operator_pb2 as pb
from horoball_console import coordinator
from horoball_console.failures import reported, shown_at
from horoball_console.forms import MoneyField, tidy
from horoball_console.operator import lists
from horoball_wording.billing import CARRY_LIMIT

blueprint = Blueprint("marketers", __name__, url_prefix="/operator/marketers")


class KeyForm(Form):
    """The form that issues an API key."""

    holder = StringField(
        "Holder", [InputRequired()], filters=[tidy], description="Keys of one holder share its campaigns."
    )
    role = SelectField("Role", choices=[Role.MARKETER.value, Role.OPERATOR.value])


class PriceForm(Form):
    """The form that sets the least price of an accepted offer."""

    price = MoneyField(
        "Least price", [InputRequired()], description="For an accepted offer, in new campaigns."
    )


class TermsForm(Form):
    """The form that sets a marketer's trust and limits. Its fields have the names that a Marketer's have."""

    trusted = BooleanField(
        "Trusted", description="Its campaigns need no approval, and those that wait are approved."
    )
    credit_limit_minor = MoneyField(
        "Credit limit", description="For budgets, unpaid bills and what is carried. Empty means no limit."
    )
    carry_limit_minor = MoneyField("Carry limit", description=f"{CARRY_LIMIT} Empty means the default.")


class SponsorForm(Form):
    """The form that gives a sponsor's name to a marketer."""

    sponsor = StringField(
        "Give it a name",
        [InputRequired()],
        filters=[tidy],
        description="This takes the name from any other marketer.",
    )


@blueprint.get("")
def index() -> ResponseReturnValue:
    return _everyone()


@blueprint.post("/keys")
def create_key() -> ResponseReturnValue:
    form = KeyForm(request.form)
    if form.validate():
        with shown_at(form.holder):
            created = coordinator.operator().CreateApiKey(pb.CreateApiKeyRequest(**form.data))
            return render_template("operator/key.html", created=created)
    return _everyone(key_form=form), 400


@blueprint.post("/keys/<int:number>/revoke")
def revoke_key(number: int) -> ResponseReturnValue:
    with reported(f"Key {number} is revoked, and whoever used it is signed out."):
        coordinator.operator().RevokeApiKey(pb.RevokeApiKeyRequest(name=f"apiKeys/{number}"))
    return redirect(url_for(".index"), 303)


@blueprint.post("/least-price")
def set_price() -> ResponseReturnValue:
    form = PriceForm(request.form)
    if form.validate():
        with shown_at(form.price):
            coordinator.operator().SetLeastPrice(pb.SetLeastPriceRequest(least_price_minor=form.price.data))
            flash("The least price is saved.", "done")
            return redirect(url_for(".index"), 303)
    return _everyone(price_form=form), 400


# A holder is any text, so it travels in the query.
@blueprint.get("/account")
def show() -> ResponseReturnValue:
    return _account()


@blueprint.post("/account/terms")
def set_terms() -> ResponseReturnValue:
    form = TermsForm(request.form)
    if form.validate():
        with shown_at(form.credit_limit_minor, form.carry_limit_minor):
            fields: Any = {
                "marketer": {"holder": _holder(), **form.data},
                "update_mask": {"paths": list(form.data)},
            }
            coordinator.operator().UpdateMarketer(pb.UpdateMarketerRequest(**fields))
            return _back("The terms are saved.")
    return _account(terms_form=form), 400


@blueprint.post("/account/sponsors")
def assign_sponsor() -> ResponseReturnValue:
    form = SponsorForm(request.form)
    if form.validate():
        with shown_at(form.sponsor):
            coordinator.operator().AssignSponsor(
                pb.AssignSponsorRequest(sponsor=form.sponsor.data, marketer=_holder())
            )
            return _back("The name is assigned. Others' campaigns under it go on until you take them down.")
    return _account(sponsor_form=form), 400


@blueprint.post("/account/sponsors/free")
def free_sponsor() -> ResponseReturnValue:
    coordinator.operator().AssignSponsor(pb.AssignSponsorRequest(sponsor=request.form["sponsor"]))
    return _back("The name is free for anyone.")


def _holder() -> str:
    if not (holder := request.args.get("holder")):
        raise NotFoundError("UNKNOWN_MARKETER", "Choose a marketer from the list.")
    return holder


def _back(done: str) -> ResponseReturnValue:
    flash(done, "done")
    return redirect(url_for(".show", holder=_holder()), 303)


def _everyone(**posted: Form) -> str:
    """Render the page of all marketers and keys. A form that was refused is shown in place of its empty one."""
    forms = {
        "key_form": KeyForm(),
        "price_form": PriceForm(price=g.sign_in.identity.least_price_minor),
    } | posted
    return render_template(
        "operator/marketers.html", marketers=lists.marketers(), keys=lists.api_keys(), **forms
    )


def _account(**posted: Form) -> str:
    """Render one marketer's page. A form that was refused is shown in place of its fresh one."""
    marketer = next((listed for listed in lists.marketers() if listed.holder == _holder()), None)
    if marketer is None:
        raise NotFoundError("UNKNOWN_MARKETER", "There is no such marketer.")
    forms = {
        "terms_form": TermsForm(
            trusted=marketer.trusted,
            credit_limit_minor=marketer.credit_limit_minor,
            carry_limit_minor=marketer.carry_limit_minor,
        ),
        "sponsor_form": SponsorForm(),
    }
    return render_template("operator/marketer.html", marketer=marketer, **forms | posted)
