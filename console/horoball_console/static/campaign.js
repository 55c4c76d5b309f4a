// The campaign form: the phone beside it, its variants and goals, and the forecast.

import { afterPause, ask, live } from "./live.js";

const $ = (id) => document.getElementById(id);
const form = $("campaign");
const variants = [...form.querySelectorAll(".variant")];
let previewed = variants[0];

function draw() {
  const several = variants.filter((variant) => !variant.hidden).length > 1;
  form.classList.toggle("with-variants", several);
  $("measured").checked ||= several;
  $("experiment").hidden = !$("measured").checked;
  $("previewed").textContent = several ? previewed.querySelector("legend").textContent : "";
  for (const shown of form.querySelectorAll("[data-shows]")) {
    const field = previewed.querySelector(`[name$="-${shown.dataset.shows}"]`) ?? $(shown.dataset.shows);
    shown.textContent = field.value.trim();
  }
  for (const part of form.querySelectorAll("[data-kinds]")) {
    part.hidden = !part.dataset.kinds.split(" ").includes(part.closest(".goal").querySelector("select").value);
  }
  for (const button of form.querySelectorAll("[data-adds]")) {
    button.parentElement.hidden = !form.querySelector(`.${button.dataset.adds}[hidden]`);
  }
}

const asked = () => ask("/campaigns/forecast", new URLSearchParams(new FormData(form)));
const forecast = $("forecast") ? afterPause(live($("forecast"), asked), 250) : () => {};

function changed() {
  draw();
  forecast();
}

form.addEventListener("input", changed);
form.addEventListener("focusin", ({ target }) => {
  previewed = target.closest(".variant") ?? previewed;
  draw();
});
form.addEventListener("click", ({ target }) => {
  if (target.dataset.adds) {
    const added = form.querySelector(`.${target.dataset.adds}[hidden]`);
    added.hidden = false;
    added.querySelector("select, input:not([type=hidden])").focus();
    changed();
  } else if (target.matches("[data-removes]")) {
    const variant = target.closest(".variant");
    for (const field of variant.querySelectorAll("input, textarea")) field.value = "";
    variant.hidden = true;
    variants[0].querySelector("[name$=-title]").focus();
    if (variants.filter((variant) => !variant.hidden).length === 1) $("variants-0-percent").value = "";
    changed();
  }
});
changed();
