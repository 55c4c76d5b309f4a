/** Horoball's SDK for a web page or a WebView. Start at `openProfile`. */

import { Connection } from "./connection.ts";
import { HoroballError, hostProblem } from "./errors.ts";
import type { Call } from "./messages.ts";
import { lockProfile, releaseWhileFrozen } from "./tabs.ts";
import type { Edits, Profile } from "./types.ts";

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
  /** The person's languages, best first, for offers, reasons and notices. By default they are the browser's. */
  readonly languages?: readonly string[];
}

/** Open the person's profile, creating it if need be. This makes no call to the coordinator. */
export async function openProfile(options: OpenOptions = {}): Promise<Profile> {
  if (!(navigator.locks && "getDirectory" in (navigator.storage ?? {}) && "WebAssembly" in globalThis)) {
    throw new HoroballError(hostProblem("UNSUPPORTED_BROWSER"));
  }
  const files = new URL(String(options.files ?? "horoball").replace(/\/?$/, "/"), document.baseURI);
  const name = options.name ?? "profile";
  const connection = new Connection(new URL("worker.js", files), {
    name,
    config: new URL(options.config ?? new URL("app.json", files), document.baseURI).href,
    firstSchema: options.firstSchema && new URL(options.firstSchema, document.baseURI).href,
  });
  await lockProfile(name, options.takeOver ?? false, connection);
  releaseWhileFrozen(connection);
  await connection.start();
  await connection.call({ method: "setLanguages", given: [[...(options.languages ?? navigator.languages)]] });

  const send = (call: Call) => {
    if (call.method === "consent") {
      void keepStorage(); // From now on there is something to keep. Some browsers ask the person.
    }
    return connection.call(call);
  };
  return withMethods<Profile>(send, {
    close: () => connection.close(),
    closed: () => connection.ended,
    async batch(edit) {
      const calls: Call[] = [];
      const result: unknown = edit(withMethods<Edits>((call) => void calls.push(call)));
      if (result instanceof Promise) {
        throw new HoroballError(hostProblem("BAD_ARGUMENT", "A batch's function must not be async."));
      }
      await connection.call({ method: "batch", given: [calls] });
    },
  });
}

/** Ask the browser not to evict the profile when space is short, and tell whether it agreed. */
export async function keepStorage(): Promise<boolean> {
  try {
    return await navigator.storage.persist();
  } catch {
    return false;
  }
}

/** Make an object that has its own methods, and turns any other method's use into a call. */
function withMethods<Methods extends object>(send: (call: Call) => unknown, own: Partial<Methods> = {}): Methods {
  return new Proxy(own as Methods, {
    get(target, method) {
      // `await` looks for "then", JSON looks for "toJSON", and frameworks look for marks such as "__v_isRef".
      if (typeof method === "symbol" || method in target || /^(then$|toJSON$|[_$@])/.test(method)) {
        return Reflect.get(target, method);
      }
      return (...given: unknown[]) => {
        while (given.length > 0 && given.at(-1) === undefined) {
          given.pop();
        }
        return send({ method, given });
      };
    },
  });
}
