// The audience builder. A group is a list of entries, and an entry is one category or an uploaded list of them.
// A condition on purchases has entries too. Conditions that a start made together may share one list of them.

import { afterPause, ask, live } from "./live.js";

const $ = (id) => document.getElementById(id);
const form = $("builder");
const filters = [...document.querySelectorAll("[data-attribute]")];
const SEPARATOR = " > ";
const HEADINGS = JSON.parse($("purchases").dataset.headings);
const MINOR_UNITS = 10 ** $("purchases").dataset.decimals;
const LIKELY = "likely_to_buy";
const FIRST_SHARE = 0.1; // The part of everyone that the likeliest buyers start as.
const FIRST_SIZE = 1000; // Their size while nobody has been counted.

// The history holds the work, so that a reload or the back button loses none of it.
const state = history.state ?? { ...JSON.parse(form.dataset.start), size: $("size").value };
let under = "", focus = "", reachable = 0;

function audience() {
  const members = (entries) => entries.flatMap((entry) => entry.members);
  const filtered = Object.entries(state.attributes).filter(([, values]) => values.length);
  const conditions = (kind) => state.purchases.filter((wanted) => wanted.kind === kind && wanted.entries.length);
  const bought = ({ entries, days, times, spend }) => ({
    any_of: members(entries),
    within_days: Number(days),
    times: Number(times),
    spend_minor: Math.round(spend * MINOR_UNITS),
  });
  const [likely] = conditions(LIKELY);
  return {
    bought: conditions("bought").map(bought),
    not_bought: conditions("not_bought").map(bought),
    likely_to_buy: likely && { any_of: members(likely.entries) },
    all_of: state.groups.filter((group) => group.length).map((group) => ({ any_of: members(group) })),
    none_of: members(state.excluded),
    attributes: Object.fromEntries(filtered.map(([name, values]) => [name, { any_of: values }])),
  };
}

function question(more = {}) {
  const { csrf_token, audience, size } = form.elements;
  return new URLSearchParams({ csrf_token: csrf_token.value, audience: audience.value, size: size.value, ...more });
}

const refreshDisc = live($("disc"), () => ask("/audiences/disc", question({ focus })), ({ ok, text }) => {
  const hadFocus = $("disc").contains(document.activeElement);
  if (ok) $("disc").innerHTML = text;
  if (ok && hadFocus) $("disc").querySelector("select, button")?.focus({ preventScroll: true });
});
const refreshDiscSoon = afterPause(refreshDisc, 400);

const refreshAnswer = live($("reach"), () => ask("/audiences/answer", question()), ({ ok, text }) => {
  const parts = document.createElement("template");
  parts.innerHTML = text;
  if (!ok) {
    $("headline").textContent = parts.content.textContent;
    $("reach").replaceChildren(parts.content);
    return $("insights").replaceChildren();
  }
  const told = parts.content.firstElementChild.dataset;
  for (const part of parts.content.children) $(part.dataset.into).replaceChildren(...part.children);
  $("headline").textContent = told.headline;
  reachable = Number(told.reachable);
  $("slider").disabled = !reachable;
  const place = 100 * Math.sqrt((state.size || told.reach) / reachable);
  if (document.activeElement !== $("slider")) $("slider").value = place;
  refreshDiscSoon();
});

const refreshFound = live($("found"), () =>
  ask(`/audiences/categories?${new URLSearchParams({ query: $("query").value, under })}`), ({ text }) => {
  const hadFocus = $("found").contains(document.activeElement);
  $("found").innerHTML = text;
  $("found").scrollTop = 0;
  if (hadFocus) $("found").querySelector("button")?.focus();
});

function changed() {
  const fields = { audience: JSON.stringify(audience()), size: state.size };
  for (const [name, value] of Object.entries(fields)) {
    for (const input of document.getElementsByName(name)) input.value = value;
  }
  $("as-stated").hidden = !state.size;
  remember();
  refreshAnswer();
}
const remember = afterPause(() => history.replaceState(state, ""), 100);

function chips(entries) {
  return entries.map((entry) => {
    const chip = $("chip").content.firstElementChild.cloneNode(true);
    const [label, remove] = chip.children;
    label.textContent = entry.path.split(SEPARATOR).at(-1);
    label.title = entry.path;
    remove.ariaLabel = `Remove ${entry.path}`;
    remove.onclick = () => {
      entries.splice(entries.indexOf(entry), 1);
      state.groups = state.groups.filter((group) => group.length);
      draw();
      changed();
      $("definition").focus({ preventScroll: true });
    };
    return chip;
  });
}

function draw() {
  if (!state.groups.length) state.groups.push([]);
  // `state.active` is the list of entries that Add adds to.
  const lists = [...state.purchases.map(({ entries }) => entries), ...state.groups];
  if (!lists.includes(state.active)) state.active = lists.find((entries) => entries.length) ?? lists[0];
  const emptyHint = state.purchases.length ? "Optional." : "Add an interest from the list.";
  $("groups").replaceChildren(...state.groups.map((group, place) => {
    const box = $("group").content.firstElementChild.cloneNode(true);
    const radio = box.querySelector("input");
    box.ariaLabel = `Group ${place + 1}`;
    box.querySelector("h3").textContent = place ? "And also like any of" : "People who like any of";
    box.querySelector("ul").append(...chips(group));
    box.querySelector("p").textContent = group.length ? "" : emptyHint;
    radio.checked = group === state.active;
    radio.onchange = () => (state.active = group);
    radio.parentElement.hidden = lists.length === 1;
    return box;
  }));
  $("purchases").replaceChildren(...state.purchases.map(conditionBox));
  $("narrow").disabled = state.groups.some((group) => !group.length);
  $("excluded").hidden = !state.excluded.length;
  $("excluded").querySelector("ul").replaceChildren(...chips(state.excluded));
}

function conditionBox(condition, place) {
  const box = $("condition").content.firstElementChild.cloneNode(true);
  const radio = box.querySelector("[type=radio]");
  const isShared = state.purchases.find(({ entries }) => entries === condition.entries) !== condition;
  box.ariaLabel = `Purchase condition ${place + 1}`;
  box.classList.toggle("excluded", condition.kind === "not_bought");
  box.querySelector("h3").textContent = HEADINGS[condition.kind];
  box.querySelector("button").onclick = () => {
    state.purchases.splice(place, 1);
    draw();
    changed();
    $("definition").focus({ preventScroll: true });
  };
  if (isShared) box.querySelector("p").textContent = "The same categories.";
  else if (condition.entries.length) box.querySelector("ul").append(...chips(condition.entries));
  else box.querySelector("p").textContent = "Add a category from the list.";
  radio.checked = condition.entries === state.active && !isShared;
  radio.onchange = () => (state.active = condition.entries);
  radio.parentElement.hidden = isShared;
  // An empty condition would be dropped, and so widen the audience.
  if (!isShared && !condition.entries.length) radio.setCustomValidity("Add a category here, or remove this condition.");
  if (condition.kind === LIKELY) box.querySelector(".extent").remove();
  for (const input of box.querySelectorAll("[data-field]")) {
    input.value = condition[input.dataset.field];
    input.oninput = () => {
      condition[input.dataset.field] = input.value;
      changed();
    };
  }
  return box;
}

/** Add a start's conditions, in place of any that are still empty. An audience has at most one of likely buyers. */
function start(conditions) {
  const isLikely = conditions.some(({ kind }) => kind === LIKELY);
  const lists = {};
  const added = conditions.map(({ placeholder, ...fields }) => ({ ...fields, entries: (lists[placeholder] ??= []) }));
  const kept = state.purchases.filter(({ kind, entries }) => entries.length && !(isLikely && kind === LIKELY));
  state.purchases = [...kept, ...added];
  state.active = added[0].entries;
  draw();
  resize(state.size || (isLikely ? String(Math.ceil(reachable * FIRST_SHARE) || FIRST_SIZE) : ""));
  $("query").focus();
}

function add(entry, entries = state.active) {
  if (!entries.some((other) => String(other.members) === String(entry.members))) entries.push(entry);
  draw();
  changed();
}

function browse(id, path) {
  const names = path ? path.split(SEPARATOR) : [];
  $("trail").replaceChildren(...["All", ...names].map((name, depth) => {
    const button = Object.assign(document.createElement("button"), { textContent: name });
    button.dataset.under = button.dataset.path = names.slice(0, depth).join(SEPARATOR);
    return button;
  }));
  $("trail").hidden = !names.length;
  [under, $("query").value] = [id, ""];
  refreshFound();
}

function resize(size) {
  state.size = $("size").value = size;
  changed();
}

document.addEventListener("click", ({ target }) => {
  const { add: wanted, exclude, under, path, place, conditions } =
    target.closest("button, [data-place]")?.dataset ?? {};
  if (wanted) add({ path, members: [wanted] });
  if (exclude) add({ path, members: [exclude] }, state.excluded);
  if (conditions) start(JSON.parse(conditions));
  if (under !== undefined) browse(under, path);
  if (place !== undefined || target.id === "zoom") {
    focus = place ?? $("branch").value;
    refreshDisc();
  }
});

const search = afterPause(refreshFound, 150);
$("query").oninput = () => {
  $("trail").hidden = Boolean($("query").value) || !under;
  search();
};
$("narrow").onclick = () => {
  state.active = [];
  state.groups.push(state.active);
  draw();
  $("query").focus();
};
$("size").oninput = () => {
  state.size = $("size").value;
  changed();
};
$("as-stated").onclick = () => {
  resize("");
  $("size").focus();
};
// The scale is quadratic, so that small sizes get more of the slider.
$("slider").oninput = ({ target }) => {
  resize(String(Math.max(1, Math.round(reachable * (target.value / 100) ** 2))));
  target.ariaValueText = `${state.size} people`;
};
$("list").onchange = async ({ target }) => {
  const body = new FormData();
  body.set("csrf_token", form.elements.csrf_token.value);
  body.set("list", target.files[0]);
  const { ok, text } = await ask("/audiences/list", body);
  target.value = "";
  $("upload-problem").innerHTML = ok ? "" : text;
  if (!ok) return;
  const { entry, notes } = JSON.parse(text);
  const notice = (textContent) =>
    Object.assign(document.createElement("p"), { className: "notice warning", role: "status", textContent });
  $("upload-problem").append(...notes.map(notice));
  add(entry);
};

const saved = new Map(Object.entries(state.attributes));
for (const filter of filters) {
  const name = filter.dataset.attribute, boxes = [...filter.elements];
  const read = () => {
    const values = boxes.filter((box) => box.checked).map((box) => box.value);
    state.attributes = { ...state.attributes, [name]: values };
    filter.parentElement.querySelector("summary b").textContent = values.join(", ");
  };
  for (const box of boxes) box.checked = saved.get(name)?.includes(box.value) ?? false;
  read();
  filter.onchange = () => {
    read();
    changed();
  };
}

// The size and the conditions belong to no form, so the browser would not check them.
document.addEventListener("submit", (event) => {
  const wrong = document.querySelector("#purchases input:invalid, #size:invalid");
  if (!event.target.elements.size || !wrong) return;
  event.preventDefault();
  event.target.closest("dialog")?.close();
  wrong.reportValidity();
}, true);

$("size").value = state.size;
draw();
changed();
browse("", "");
