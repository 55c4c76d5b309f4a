/** The page's end of the worker: it sends calls, settles their promises, and ends the worker. */

import { HoroballError, hostProblem } from "./errors.ts";
import type { Answer, Call, Opening, Reply, Request } from "./messages.ts";
import type { NetworkMethod, Problem } from "./types.ts";

const NETWORK_METHODS: string[] = ["sync", "syncIfOverdue", "statement", "export"] satisfies NetworkMethod[];

interface Pending {
  readonly request: Request;
  readonly resolve: (value: unknown) => void;
  readonly reject: (error: unknown) => void;
  isSent: boolean;
}

/**
 * A worker with one open profile.
 *
 * In a browser without WebAssembly's stack switching, a worker hears nothing while a sync runs. Calls then wait here,
 * in order. A withdrawal must not wait, so it replaces the worker: the SDK can be cut off anywhere.
 */
export class Connection {
  /** Resolves when the connection has ended, with the reason. */
  readonly ended: Promise<Problem>;
  readonly #script: URL;
  readonly #opening: Opening;
  #announceEnd: (problem: Problem) => void = () => {};
  #end: Problem | undefined;
  #worker: Worker | undefined;
  #pending: Pending[] = [];
  #lastId = 0;
  #interleaves = false;
  #lastLocalCall: Promise<unknown> = Promise.resolve();

  constructor(script: URL, opening: Opening) {
    this.#script = script;
    this.#opening = opening;
    this.ended = new Promise((resolve) => {
      this.#announceEnd = resolve;
    });
  }

  /** Start a worker in place of any earlier one, and have it open the profile before any call that waits. */
  async start(): Promise<void> {
    this.#worker?.terminate();
    try {
      this.#worker = new Worker(this.#script, { type: "module", name: "horoball" });
      this.#worker.onmessage = (event: MessageEvent<Answer>) => this.#receive(event.data);
      this.#worker.onerror = (event) =>
        this.end(event.message ? hostProblem("HOST_FAILED", event.message) : hostProblem("LOAD_FAILED", this.#script));
      await this.#ask({ id: ++this.#lastId, opening: this.#opening });
    } catch (error) {
      const refusal = error instanceof HoroballError ? error : new HoroballError(hostProblem("LOAD_FAILED", error));
      this.end(refusal);
      throw refusal;
    }
  }

  /** Make one call of the profile. */
  call(call: Call): Promise<unknown> {
    if (!this.#interleaves && stopsSending(call)) {
      this.#interruptNetwork();
    }
    const result = this.#ask({ id: ++this.#lastId, call });
    if (!NETWORK_METHODS.includes(call.method)) {
      this.#lastLocalCall = result.catch(() => {});
    }
    return result;
  }

  /** End the connection once the edits that were already asked for are stored. */
  async close(): Promise<void> {
    if (!this.#interleaves) {
      this.#interruptNetwork();
    }
    await this.#lastLocalCall;
    this.end(hostProblem("CLOSED"));
  }

  /** End the worker now, and fail every call from here on with this problem. */
  end(problem: Problem): void {
    this.#end ??= problem;
    this.#worker?.terminate();
    for (const pending of this.#pending.splice(0)) {
      pending.reject(new HoroballError(this.#end));
    }
    this.#announceEnd(this.#end);
  }

  #ask(request: Request): Promise<unknown> {
    if (this.#end) {
      return Promise.reject(new HoroballError(this.#end));
    }
    return new Promise((resolve, reject) => {
      const pending = { request, resolve, reject, isSent: false };
      this.#pending.splice("opening" in request ? 0 : this.#pending.length, 0, pending);
      this.#send();
    });
  }

  #send(): void {
    const sendable = this.#pending.slice(0, this.#interleaves ? undefined : 1);
    for (const pending of sendable.filter(({ isSent }) => !isSent)) {
      pending.isSent = true;
      try {
        this.#worker?.postMessage(pending.request);
      } catch (error) {
        this.#settle(pending.request.id, { problem: hostProblem("BAD_ARGUMENT", error) });
        return;
      }
    }
  }

  #receive(answer: Answer): void {
    this.#interleaves = answer.interleaves;
    this.#settle(answer.id, JSON.parse(answer.reply));
  }

  #settle(id: number, reply: Reply): void {
    const pending = this.#pending.find(({ request }) => request.id === id);
    this.#pending = this.#pending.filter((other) => other !== pending);
    if ("problem" in reply) {
      pending?.reject(new HoroballError(reply.problem));
    } else {
      pending?.resolve("bytes" in reply ? Uint8Array.from(reply.bytes) : reply.value);
    }
    this.#send();
  }

  #interruptNetwork(): void {
    const interrupted = this.#pending.filter(
      ({ request }) => "call" in request && NETWORK_METHODS.includes(request.call.method),
    );
    this.#pending = this.#pending.filter((pending) => !interrupted.includes(pending));
    for (const pending of interrupted) {
      pending.reject(new HoroballError(hostProblem("INTERRUPTED")));
    }
    if (interrupted.some(({ isSent }) => isSent)) {
      this.start().catch(() => {}); // A failure ends the connection, which tells every caller.
    }
  }
}

/** Tell whether a call takes back the person's leave to send something. */
function stopsSending({ method, given }: Call): boolean {
  if (method === "batch") {
    return (given[0] as Call[]).some(stopsSending);
  }
  return method === "withdraw" || method === "erase" || (method === "declareAdult" && given[0] === false);
}
