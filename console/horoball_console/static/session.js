// Keeping a page's work through a sign-in that ends: the page asks for the key, and then goes on where it was.

const dialog = document.getElementById("sign-in-again");
const key = document.getElementById("key-again");
const problem = dialog.querySelector(".error");
let token = document.querySelector("[name=csrf_token]").value;
let renewal;

/** The headers that each of the page's own requests needs. */
export const headers = () => ({ "X-Fragment": "1", "X-CSRFToken": token });

/** Take the browser's present token, and return whether it is signed in to the account that this page is for. */
async function isSignedIn() {
  const state = await (await fetch("/sign-in/state", { headers: headers() })).json();
  token = state.token;
  for (const field of document.getElementsByName("csrf_token")) field.value = token;
  return state.account === dialog.dataset.account;
}

function askForKey() {
  dialog.returnValue = "";
  problem.hidden = true;
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "signed in")));
}

/** Make sure that the page's account is signed in, and ask for its key if not. Return false if the person declines. */
export function ensureSignedIn() {
  renewal ??= isSignedIn().then((isIn) => isIn || askForKey()).finally(() => (renewal = null));
  return renewal;
}

dialog.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const body = new URLSearchParams({ key: key.value });
  key.value = "";
  try {
    if (!(await isSignedIn())) await fetch("/sign-in", { method: "POST", body, headers: headers(), redirect: "manual" });
    if (await isSignedIn()) return dialog.close("signed in");
  } catch {
    // The console is down, which the person is told in the same words.
  }
  problem.hidden = false;
};
