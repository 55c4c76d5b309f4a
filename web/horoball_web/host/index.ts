/** Horoball's SDK for a web page or a WebView. Start at `openProfile`. */

import { HoroballError, hostProblem } from "./errors.ts";
import type { Profile } from "./types.ts";

export { HoroballError } from "./errors.ts";
export type * from "./types.ts";

/** How to open a profile. */
export interface OpenOptions {
  /** The address of the operator's `app.json`. By default it is the one that the build put beside the host. */
  readonly config?: string | URL;
  /** The address of the folder that holds the host's files. By default it is `horoball/` beside the page. */
  readonly files?: string | URL;
  /** The profile's name, if several people share the browser. */
  readonly name?: string;
  /** Close the profile in another tab that has it open, instead of failing with ANOTHER_TAB. */
  readonly takeOver?: boolean;
  /** The address of a file of the bytes from `schemaFile`, which `schema` gives until the first sync. */
  readonly firstSchema?: string | URL;
}

/** Open the person's profile, creating it if need be. This makes no call to the coordinator. */
export async function openProfile(_options: OpenOptions = {}): Promise<Profile> {
  throw new HoroballError(hostProblem("LOAD_FAILED"));
}

/** Ask the browser not to evict the profile when space is short, and tell whether it agreed. */
export async function keepStorage(): Promise<boolean> {
  return (await navigator.storage.persist?.()) ?? false;
}
