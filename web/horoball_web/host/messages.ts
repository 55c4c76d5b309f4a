/** What the page and its worker say to each other. */

import type { Problem } from "./types.ts";

/** The first message to a worker: which profile to open. Addresses are absolute. */
export interface Opening {
  readonly name: string;
  readonly config: string;
  readonly firstSchema: string | undefined;
}

/** One call of a profile's method. */
export interface Call {
  readonly method: string;
  readonly given: readonly unknown[];
}

export type Request = { readonly id: number } & ({ readonly opening: Opening } | { readonly call: Call });

/** The answer to the request that has the same id. The page parses it, to leave the worker's thread free. */
export interface Answer {
  readonly id: number;
  /** A `Reply`, as JSON. */
  readonly reply: string;
  /** Whether this worker answers other calls while one waits for the network. */
  readonly interleaves: boolean;
  /** Whether the reply is a problem after which this worker cannot go on. */
  readonly isLast: boolean;
}

export type Reply = { readonly value: unknown } | { readonly bytes: number[] } | { readonly problem: Problem };
