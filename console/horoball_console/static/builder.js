// The audience builder. Its whole state is one object, kept in the tab's storage under an id in the address, so that a
// reload, Back and a new sign-in all find it. Each control is drawn from that object, and only it is ever sent.

import { afterPause, ask, live } from "./live.js";

const $ = (id) => document.getElementById(id);
const filters = [...document.querySelectorAll("[data-attribute]")];
const SEPARATOR = " > ";
const HEADINGS = JSON.parse($("purchases").dataset.headings);
const MINOR_UNITS = 10 ** $("purchases").dataset.decimals;
const LIKELY = "likely_to_buy";
const FIRST_SHARE = 0.1; // The part of everyone that the likeliest buyers start as.
const FIRST_SIZE = 1000; // Their size while nobody has been counted.
const FEW_CHIPS = 24; // A longer list is folded.

const work = new URLSearchParams(location.search).get("work") ?? String(Math.random()).slice(2);
const storageKey = `${$("sign-in-again").dataset.account} ${location.pathname} ${work}`;
const state = JSON.parse(sessionStorage.getItem(storageKey)) ?? firstState(JSON.parse($("builder").dataset.start));
const unfolded = new Set();
let under = "", focus = "", reachable = 0;

/**
 * `lists` holds every list of categories. A group, the exclusions, a condition on purchases and the list that Add adds
 * to each name one by its place, so that the conditions that a start made together can share theirs.
 */
function firstState({ groups, excluded, purchases, ...rest }) {
  const lists = [];
  const place = (entries) => lists.push(entries) - 1;
  return {
    ...rest,
    lists,
    groups: groups.map(place),
    excluded: place(excluded),
    purchases: purchases.map(({ entries, ...fields }) => ({ ...fields, list: place(entries) })),
  };
}

const newList = () => state.lists.push([]) - 1;
const isFilled = (list) => state.lists[list].length > 0;
const remember = () => sessionStorage.setItem(storageKey, JSON.stringify(state));

function audience() {
  const members = (list) => state.lists[list].map((entry) => entry.id);
  const filtered = Object.entries(state.attributes).filter(([, values]) => values.length);
  const conditions = (kind) => state.purchases.filter((wanted) => wanted.kind === kind && isFilled(wanted.list));
  const bought = ({ list, days, times, spend }) => ({
    any_of: members(list),
    within_days: Number(days),
    times: Number(times),
    spend_minor: Math.round(spend * MINOR_UNITS),
  });
  const [likely] = conditions(LIKELY);
  return {
    bought: conditions("bought").map(bought),
    not_bought: conditions("not_bought").map(bought),
    likely_to_buy: likely && { any_of: members(likely.list) },
    all_of: state.groups.filter(isFilled).map((group) => ({ any_of: members(group) })),
    none_of: members(state.excluded),
    attributes: Object.fromEntries(filtered.map(([name, values]) => [name, { any_of: values }])),
  };
}

function question(more = {}) {
  return new URLSearchParams({ audience: JSON.stringify(audience()), size: state.size, ...more });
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

const SEARCH_AGAIN_MILLISECONDS = 1000; // While the sentence model loads, only words are matched.
let searchAgain, shownFound;
const refreshFound = live($("found"), () =>
  ask(`/audiences/categories?${new URLSearchParams({ query: $("query").value, under })}`), ({ text }) => {
  clearTimeout(searchAgain);
  const isPending = text.includes('<p class="hint" data-pending>');
  if (isPending) searchAgain = setTimeout(refreshFound, SEARCH_AGAIN_MILLISECONDS);
  if (isPending && text === shownFound) return; // Drawing it again would move the focus.
  shownFound = text;
  const hadFocus = $("found").contains(document.activeElement);
  $("found").innerHTML = text;
  $("found").scrollTop = 0;
  if (hadFocus) $("found").querySelector("button")?.focus();
});

function changed() {
  $("as-stated").hidden = !state.size;
  $("trouble").replaceChildren();
  remember();
  refreshAnswer();
}

/** Take some categories out of a list. A group that is left empty goes too. */
function remove(list, entries) {
  state.lists[list] = state.lists[list].filter((entry) => !entries.includes(entry));
  state.groups = state.groups.filter(isFilled);
  draw();
  changed();
  $("definition").focus({ preventScroll: true });
}

function chips(list) {
  const entries = state.lists[list];
  const isLong = entries.length > FEW_CHIPS;
  const isFolded = isLong && !unfolded.has(list);
  const items = (isFolded ? entries.slice(0, FEW_CHIPS) : entries).map((entry) => {
    const chip = $("chip").content.firstElementChild.cloneNode(true);
    const [label, button] = chip.children;
    label.textContent = entry.path.split(SEPARATOR).at(-1);
    label.title = entry.path;
    button.ariaLabel = `Remove ${entry.path}`;
    button.onclick = () => remove(list, [entry]);
    return chip;
  });
  const command = (textContent, onclick) => {
    const item = $("more").content.firstElementChild.cloneNode(true);
    Object.assign(item.firstElementChild, { textContent, onclick });
    return item;
  };
  const unfold = () => {
    unfolded.add(list);
    draw();
    $("definition").focus({ preventScroll: true });
  };
  if (isFolded) items.push(command(`Show all ${entries.length.toLocaleString("en")}`, unfold));
  if (isLong) items.push(command("Remove all", () => remove(list, entries)));
  return items;
}

function activate(list) {
  state.active = list;
  remember();
}

function draw() {
  if (!state.groups.length) state.groups.push(newList());
  const lists = [...state.purchases.map(({ list }) => list), ...state.groups];
  if (!lists.includes(state.active)) state.active = lists.find(isFilled) ?? lists[0];
  const emptyHint = state.purchases.length ? "Optional." : "Add an interest from the list.";
  $("groups").replaceChildren(...state.groups.map((group, place) => {
    const box = $("group").content.firstElementChild.cloneNode(true);
    const radio = box.querySelector("input");
    box.ariaLabel = `Group ${place + 1}`;
    box.querySelector("h3").textContent = place ? "And also like any of" : "People who like any of";
    box.querySelector("ul").append(...chips(group));
    box.querySelector("p").textContent = isFilled(group) ? "" : emptyHint;
    radio.checked = group === state.active;
    radio.onchange = () => activate(group);
    radio.parentElement.hidden = lists.length === 1;
    return box;
  }));
  $("purchases").replaceChildren(...state.purchases.map(conditionBox));
  $("narrow").disabled = !state.groups.every(isFilled);
  $("excluded").hidden = !isFilled(state.excluded);
  $("excluded").querySelector("ul").replaceChildren(...chips(state.excluded));
}

function conditionBox(condition, place) {
  const box = $("condition").content.firstElementChild.cloneNode(true);
  const radio = box.querySelector("[type=radio]");
  const isShared = state.purchases.find(({ list }) => list === condition.list) !== condition;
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
  else if (isFilled(condition.list)) box.querySelector("ul").append(...chips(condition.list));
  else box.querySelector("p").textContent = "Add a category from the list.";
  radio.checked = condition.list === state.active && !isShared;
  radio.onchange = () => activate(condition.list);
  radio.parentElement.hidden = isShared;
  // An empty condition would be dropped, and so widen the audience.
  if (!isShared && !isFilled(condition.list)) radio.setCustomValidity("Add a category here, or remove this condition.");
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
  const added = conditions.map(({ placeholder, ...fields }) => ({ ...fields, list: (lists[placeholder] ??= newList()) }));
  const kept = state.purchases.filter(({ kind, list }) => isFilled(list) && !(isLikely && kind === LIKELY));
  state.purchases = [...kept, ...added];
  state.active = added[0].list;
  draw();
  resize(state.size || (isLikely ? String(Math.ceil(reachable * FIRST_SHARE) || FIRST_SIZE) : ""));
  $("query").focus();
}

function add(entries, list = state.active) {
  const byId = new Map([...state.lists[list], ...entries].map((entry) => [entry.id, entry]));
  state.lists[list] = [...byId.values()];
  draw();
  changed();
}

/** Send the audience, and go where the answer says. A refusal is shown in `trouble`, and the work stays. */
async function send(address, trouble, more = {}) {
  const wrong = document.querySelector("#purchases input:invalid, #size:invalid");
  if (wrong) {
    $("save").close();
    return wrong.reportValidity();
  }
  const { ok, text } = await ask(address, question({ etag: state.etag, ...more }));
  trouble.innerHTML = ok ? "" : text;
  if (!ok) return;
  const answer = JSON.parse(text);
  state.etag = answer.etag ?? state.etag;
  remember();
  location.assign(answer.go);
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
  const { add: wanted, exclude, under, path, place, conditions, sends } =
    target.closest("button, [data-place]")?.dataset ?? {};
  if (wanted) add([{ id: wanted, path }]);
  if (exclude) add([{ id: exclude, path }], state.excluded);
  if (sends) send(sends, $("trouble"));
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
  state.groups.push(newList());
  activate(state.groups.at(-1));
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
  body.set("list", target.files[0]);
  const { ok, text } = await ask("/audiences/list", body);
  target.value = "";
  $("upload-report").innerHTML = ok ? "" : text;
  if (!ok) return;
  const { entries, skipped, notes } = JSON.parse(text);
  const notice = (kind) => (textContent) =>
    Object.assign(document.createElement("p"), { className: `notice ${kind}`, textContent });
  const summary = notice(entries.length ? "done" : "problem")(
    `Added ${entries.length.toLocaleString("en")} of ${(entries.length + skipped.length).toLocaleString("en")}.`);
  summary.role = "status";
  $("upload-report").append(summary, ...[...skipped, ...notes].map(notice("warning")));
  add(entries);
};
$("save").querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  send("/audiences/save", $("save-trouble"), { title: $("title").value });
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

history.replaceState(null, "", `?${new URLSearchParams({ work })}`);
$("size").value = state.size;
draw();
changed();
browse("", "");
