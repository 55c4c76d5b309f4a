// What every page of a marketer's does: never show what the browser remembered, and send no form while signed out.

import { ensureSignedIn } from "./session.js";

addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.matches(".account")) return sessionStorage.clear(); // Signing out forgets any unsaved audience.
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  // If the check itself fails, the page that the form leads to says why, and keeps the form.
  if (await ensureSignedIn().catch(() => true)) form.submit();
  else form.ariaBusy = null;
}, true);
