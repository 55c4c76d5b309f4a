// A phone's life in a browser that nothing drives. It posts what it saw, or its error, to /outcome.

import { openProfile } from "./horoball/index.js";

const seen = JSON.parse(sessionStorage.seen ?? "{}");
const PATIENCE_MILLISECONDS = 180_000;

async function waitFor(text, frame) {
  const shown = () => frame.contentDocument.body?.textContent ?? "";
  const giveUpAt = Date.now() + PATIENCE_MILLISECONDS;
  while (!shown().includes(text)) {
    if (Date.now() > giveUpAt) throw new Error(`The app shows "${shown()}".`);
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
}

async function joinAndReport() {
  const profile = await openProfile();
  await profile.consent(["offers", "training", "measurement"], { noticeVersion: "1" });
  await profile.declareAdult();
  await profile.enrol(location.hash.slice(1));
  await profile.like(["Espresso"]);
  await profile.sync();
  await fetch("/round", { method: "POST" });
  const { reported, error } = await profile.sync();
  seen.reported = error ?? reported;
  const { matched } = await profile.importInterests(new File(["category\nTea\n"], "mine.csv"));
  seen.imported = matched.map((match) => match.categoryId);
  seen.secondTab = await openProfile().catch((refusal) => refusal.reason);
}

async function comeBack() {
  const profile = await openProfile();
  seen.interests = (await profile.interests()).length;
  seen.hasSpent = (await profile.privacy()).epsilonSpent > 0;

  const app = document.body.appendChild(document.createElement("iframe"));
  app.src = "app/";
  await waitFor("Use it here", app);
  app.contentDocument.querySelector("button").click();
  seen.firstTab = (await profile.closed()).reason;
  await waitFor("Free cup", app);
  await app.contentWindow.navigator.serviceWorker.ready;
  seen.caches = (await caches.keys()).length;
}

try {
  if (sessionStorage.seen) {
    await comeBack();
    await fetch("/outcome", { method: "POST", body: JSON.stringify(seen) });
  } else {
    await joinAndReport();
    sessionStorage.seen = JSON.stringify(seen);
    location.assign("?again"); // A browser may keep this page, frozen, for its back button.
  }
} catch (error) {
  await fetch("/outcome", { method: "POST", body: JSON.stringify({ ...seen, error: `${error.reason} ${error}` }) });
}
