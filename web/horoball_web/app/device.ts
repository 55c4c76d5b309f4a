/** What the app knows of the device: its network and battery, and a few marks that are kept outside the profile. */

import type { Conditions } from "../host/index.ts";

const LOW_BATTERY = 0.15;

/** The parts of `navigator` that only some browsers have. */
interface Extras {
  readonly connection?: { readonly type?: string; readonly saveData?: boolean };
  getBattery?(): Promise<{ readonly level: number; readonly charging: boolean }>;
}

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
/** Set if the person lets the app use mobile data freely. */
export const mobileDataMark = new Mark("mobile-data", () => localStorage);
/** The code of the link that opened this tab, until it is used. It survives a reload, and goes with the tab. */
export const linkCodeMark = new Mark("code", () => sessionStorage);

export async function deviceConditions(): Promise<Conditions> {
  const extras = navigator as Extras;
  const battery = await extras.getBattery?.().catch(() => undefined);
  const costsMoney = extras.connection?.type === "cellular" || extras.connection?.saveData === true;
  return {
    metered: costsMoney && !mobileDataMark.get(),
    batteryLow: battery !== undefined && !battery.charging && battery.level < LOW_BATTERY,
  };
}
