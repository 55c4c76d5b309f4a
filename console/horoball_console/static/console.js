// What every page does: name the reader's time zone, open dialogs, and send a form only once.

const page = document.documentElement.dataset;
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `zone=${encodeURIComponent(zone)}`;
if (!document.cookie.split("; ").includes(cookie)) {
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  const isStale = page.zone !== zone && page.method === "GET" && document.body.matches(".signed-in");
  if (isStale && document.cookie.includes(cookie)) location.reload();
}

document.addEventListener("click", ({ target }) => {
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

const RESEND_MILLISECONDS = 3000; // A form that answers with a download leaves its page open.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), RESEND_MILLISECONDS);
});

document.querySelector("[aria-invalid=true]")?.focus();
