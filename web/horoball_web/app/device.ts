/** What the app knows of the device: its network and battery, and a few marks that are kept outside the profile. */

import type { Conditions } from "../host/index.ts";

const LOW_BATTERY = 0.15;

/** The parts of `navigator` that only some browsers have. */
interface Extras {
  readonly connection?: { readonly type?: string; readonly saveData?: boolean };
  /** On an iPhone or iPad, whether the app was opened from the home screen. */
  readonly standalone?: boolean;
  getBattery?(): Promise<{ readonly level: number; readonly charging: boolean }>;
}

const extras = navigator as Extras;

/** Whether the browser says what kind of network it is on. Safari and Firefox never do. */
export const tellsNetwork = extras.connection?.type !== undefined;
/** Whether this is a tab on an iPhone or iPad. Its data is not the home screen app's, and can go after a week. */
export const isAppleTab =
  extras.standalone === false && navigator.maxTouchPoints > 0 && navigator.userAgent.includes("Safari/");

/** A short text in the browser's storage. A browser that refuses storage makes it last only as long as the page. */
class Mark {
  readonly #name: string;
  readonly #storage: () => Storage;
  #fallback = "";

  constructor(name: string, storage: () => Storage) {
    this.#name = `horoball.${name}`;
    this.#storage = storage;
  }

  get(): string {
    try {
      return this.#storage().getItem(this.#name) ?? this.#fallback;
    } catch {
      return this.#fallback;
    }
  }

  /** Keep a text, or with an empty one delete the mark. */
  set(text: string): void {
    this.#fallback = "";
    try {
      if (text) {
        this.#storage().setItem(this.#name, text);
      } else {
        this.#storage().removeItem(this.#name);
      }
    } catch {
      this.#fallback = text;
    }
  }
}

/** Set once the person has joined. If it outlives the profile, the browser has cleared the profile's file. */
export const joinedMark = new Mark("joined", () => localStorage);
/** The person's "yes" or "no" to using mobile data freely, if they have given one. */
export const mobileDataMark = new Mark("mobile-data", () => localStorage);
/** The code of the link that opened this tab, until it is used. It survives a reload, and goes with the tab. */
export const linkCodeMark = new Mark("code", () => sessionStorage);

/** Tell whether the app may use mobile data freely. Where no network is known to be Wi-Fi, it may until told not to. */
export function mayUseMobileData(): boolean {
  const choice = mobileDataMark.get();
  return choice ? choice === "yes" : !(tellsNetwork || extras.connection?.saveData);
}

export async function deviceConditions(): Promise<Conditions> {
  const battery = await extras.getBattery?.().catch(() => undefined);
  const mayCostMoney = !tellsNetwork || extras.connection?.type === "cellular" || extras.connection?.saveData === true;
  return {
    metered: mayCostMoney && !mayUseMobileData(),
    batteryLow: battery !== undefined && !battery.charging && battery.level < LOW_BATTERY,
  };
}
