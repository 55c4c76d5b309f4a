/** The page's side of the service worker: working offline, and moving to a new version when the person says so. */

import { useEffect, useState } from "preact/hooks";

const CHECKING_MILLISECONDS = 3_600_000;

/**
 * Register the service worker once `isWanted`, and give the way to update the app if a new version is waiting.
 *
 * Registering waits for the host's files to load, so that the first visit does not download them twice at once.
 */
export function useUpdate(isWanted: boolean): (() => void) | null {
  const [waiting, setWaiting] = useState<ServiceWorker | null>(null);
  useEffect(() => {
    if (isWanted && "serviceWorker" in navigator) {
      // Without a service worker the app still works, though only online.
      register(setWaiting).catch((error) => console.warn("The app cannot work offline.", error));
    }
  }, [isWanted]);
  return waiting && (() => waiting.postMessage("activate"));
}

async function register(onWaiting: (worker: ServiceWorker) => void): Promise<void> {
  const workers = navigator.serviceWorker;
  // A forced reload leaves a page without a controller, though a version is installed.
  let hasVersion = Boolean((await workers.getRegistration())?.active);
  workers.addEventListener("controllerchange", () => {
    if (hasVersion) {
      location.reload(); // Every tab reloads, so that none mixes the files of two versions.
    }
    hasVersion = true;
  });
  const registration = await workers.register("service-worker.js");
  const look = () => {
    if (registration.waiting && registration.active) {
      onWaiting(registration.waiting);
    }
    registration.installing?.addEventListener("statechange", look, { once: true });
  };
  registration.addEventListener("updatefound", look);
  look();
  setInterval(() => registration.update().catch(() => {}), CHECKING_MILLISECONDS);
}
