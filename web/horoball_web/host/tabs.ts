/** How a profile is given to one tab at a time: a Web Lock, and letting go of its files while a page is frozen. */

import type { Connection } from "./connection.ts";
import { HoroballError, hostProblem } from "./errors.ts";

/** How long to wait for the lock. A page that was just reloaded or closed gives it up within this time. */
const WAIT_MILLISECONDS = 2_000;

/** Take a profile's lock, and hold it until the connection ends. If another tab takes it over, end the connection. */
export async function lockProfile(name: string, takeOver: boolean, connection: Connection): Promise<void> {
  const take = (options: LockOptions) =>
    new Promise<boolean>((resolve, reject) => {
      const hold = (lock: Lock | null) => {
        resolve(lock !== null);
        return lock && connection.ended;
      };
      navigator.locks.request(`horoball/${name}`, options, hold).catch((error: DOMException) => {
        connection.end(hostProblem("TAKEN_OVER"));
        reject(new HoroballError(hostProblem(error.name === "SecurityError" ? "UNSUPPORTED_BROWSER" : "ANOTHER_TAB")));
      });
    });
  // A free lock is taken with no time limit, which a busy phone could miss.
  if (!(await take(takeOver ? { steal: true } : { ifAvailable: true }))) {
    await take({ signal: AbortSignal.timeout(WAIT_MILLISECONDS) });
  }
}

/**
 * Do without the worker while the browser has frozen the page, in a background tab or behind the back button.
 *
 * A frozen page cannot hear that its lock was taken. Its worker would keep the files from the tab that took it.
 */
export function releaseWhileFrozen(connection: Connection): void {
  const listening = new AbortController();
  const { signal } = listening;
  document.addEventListener("freeze", () => connection.suspend(), { signal });
  document.addEventListener("resume", () => connection.resume(), { signal });
  // Only Chromium has those two events.
  addEventListener("pagehide", ({ persisted }) => persisted && connection.suspend(), { signal });
  addEventListener("pageshow", () => connection.resume(), { signal });
  void connection.ended.then(() => listening.abort());
}
