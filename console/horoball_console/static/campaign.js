// The campaign form. Each change is saved to the coordinator's draft, and the preview, the forecast and the errors are
// drawn from what was saved. A button acts only once the form as it stands has been saved. The tab itself keeps only
// text that a draft cannot hold, such as a price that is no number, and such text never passes the review.

import { afterPause, ask, RETRY_MILLISECONDS } from "./live.js";

const $ = (id) => document.getElementById(id);
const form = $("campaign");
const address = new URL(location);
const TYPING_MILLISECONDS = 350;

let { url, etag } = form.dataset;
let saved = serialised();
let errors = JSON.parse(form.dataset.errors);
let showsEveryError = address.searchParams.has("check"); // Until a review, a field that is still empty is no error.
let previewed = "variants-0";
let isLeaving = false;
let requests = Promise.resolve();

/** The form as it stands. Locked fields count too, and a number or a date that is half typed is not taken for none. */
function serialised() {
  const fields = [...form.elements].filter((field) => field.name && (field.type !== "checkbox" || field.checked));
  return String(new URLSearchParams(fields.map((field) => [field.name, field.validity.badInput ? "?" : field.value])));
}

const isUnsaved = () => serialised() !== saved;

/** True if a date or a number is half typed. Browsers withhold such text, so nothing can keep it over a reload. */
const isHalfTyped = () => [...form.elements].some((field) => field.validity.badInput);

/** Keep the text of these fields for as long as the draft stays as it is now. */
function keepUnreadable(names) {
  const typed = names.map((name) => [name, $(name).value]);
  sessionStorage.setItem(url, JSON.stringify({ etag, typed }));
}

function restoreUnreadable() {
  const kept = JSON.parse(sessionStorage.getItem(url));
  if (kept?.etag !== etag) return;
  for (const [name, text] of kept.typed) $(name).value = text;
  save();
}

/** Save the form once all earlier requests are done, and ask for `action`. Return the answer, or null on a failure. */
function save(action = "") {
  requests = requests.then(async () => {
    if (isLeaving) return null;
    if (!action && !isUnsaved()) {
      $("saving").textContent = etag ? "Draft saved" : "";
      return {};
    }
    const sent = serialised();
    $("saving").textContent = "Saving…";
    const { ok, text, mayRetry } = await ask(url, new URLSearchParams(`${sent}&${new URLSearchParams({ etag, action })}`));
    $("saving").textContent = ok ? "Draft saved" : "Not saved";
    if (!ok) {
      saved = null; // The draft may be anything now.
      $("trouble").innerHTML = text;
      if (mayRetry) setTimeout(save, RETRY_MILLISECONDS);
      return null;
    }
    const answer = JSON.parse(text);
    etag = answer.etag;
    saved = sent;
    keepUnreadable(answer.unreadable);
    if (answer.errors) draw(answer);
    return answer;
  });
  return requests;
}

function draw(answer) {
  errors = answer.errors;
  $("preview").innerHTML = answer.preview;
  $("forecast").innerHTML = answer.forecast;
  drawPreview();
  drawErrors();
}

function drawPreview() {
  for (const card of $("preview").children) card.hidden = card.dataset.preview !== previewed;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Put each error beside its field. One that is being typed in, or has not been reached yet, is left in peace. */
function drawErrors() {
  for (const field of form.querySelectorAll(".field [name]")) {
    const id = `${field.id}-error`;
    const isTyped = field.value || field.validity.badInput;
    const isDue = showsEveryError || $(id) || (isTyped && field !== document.activeElement);
    const message = isDue && errors[field.name];
    $(id)?.remove();
    if (message) field.closest(".control, .check").after(element("p", { id, className: "error" }, message));
    field.ariaInvalid = message ? "true" : null;
    field.setAttribute("aria-describedby", [id, `${field.id}-note`].filter($).join(" "));
  }
  const unplaced = Object.keys(errors).filter((name) => !$(`${name}-error`)?.checkVisibility());
  const count = Object.keys(errors).length - unplaced.length;
  const summary = count && `${count === 1 ? "One field needs" : `${count} fields need`} your attention.`;
  const lines = [summary, ...unplaced.map((name) => errors[name])].filter((line) => line && showsEveryError);
  const notice = element("p", { className: "notice problem", role: "alert" }, lines.join(" "));
  $("trouble").replaceChildren(...(lines.length ? [notice] : []));
}

function focusOnTrouble() {
  (form.querySelector("[aria-invalid=true]:enabled") ?? $("trouble")).focus();
}

function leave(go) {
  isLeaving = true;
  go();
}

async function act({ action, focus }) {
  form.inert = true; // What is on screen must not change between the save and what follows it.
  const answer = await save(action);
  if (isLeaving) return;
  if (answer?.go) return leave(() => location.assign(answer.go));
  if (answer?.reload) return leave(() => location.replace(`${url}?${new URLSearchParams({ focus })}`));
  form.inert = false;
  if (!answer) return $("trouble").focus();
  showsEveryError = true;
  drawErrors();
  focusOnTrouble();
}

/** Upload a chosen file, in turn with the saves, so that no button acts while its picture is still on the way. */
function upload(chooser) {
  const part = chooser.closest(".picture");
  const body = new FormData();
  body.set("picture", chooser.files[0]);
  requests = requests.then(async () => {
    $("saving").textContent = "Uploading…";
    const { ok, text } = await ask("/pictures", body);
    chooser.value = "";
    part.querySelector(".upload-trouble").innerHTML = ok ? "" : text;
    if (ok) part.querySelector("[type=hidden]").value = JSON.parse(text).digest;
    else part.scrollIntoView({ block: "nearest" });
  });
  save();
}

document.addEventListener("click", async (event) => {
  const control = event.target.closest("button, a[href]");
  const { action, savesTo, discards, clears } = control?.dataset ?? {};
  const opensHere = control?.href && !control.matches(".skip") && !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (action) {
    act(control.dataset);
  } else if (savesTo) {
    url = savesTo;
    etag = control.dataset.etag;
    history.replaceState(null, "", url);
    save("save");
  } else if (clears !== undefined) {
    control.closest(".picture").querySelector("[type=hidden]").value = "";
    control.closest(".picture").querySelector("[type=file]").focus();
    save();
  } else if (discards !== undefined) {
    isLeaving = true;
  } else if (opensHere && isUnsaved()) {
    event.preventDefault();
    if (await save()) location.assign(control.href);
  }
});

const saveSoon = afterPause(async () => (await save()) && drawErrors(), TYPING_MILLISECONDS);
form.addEventListener("input", () => {
  $("saving").textContent = "Saving…";
  saveSoon();
});
form.addEventListener("change", ({ target }) => target.files?.length && upload(target));
form.addEventListener("focusout", () => saved !== null && saveSoon());
form.addEventListener("focusin", ({ target }) => {
  previewed = target.closest("[data-previews]")?.dataset.previews ?? previewed;
  drawPreview();
});
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("beforeunload", (event) => !isLeaving && (isUnsaved() || isHalfTyped()) && event.preventDefault());

history.replaceState(null, "", url);
restoreUnreadable();
drawErrors();
if (showsEveryError) focusOnTrouble();
else $(address.searchParams.get("focus"))?.focus();
