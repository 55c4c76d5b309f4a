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
  /** The call that set the person's languages. The profile does not store them, so each new worker gets it again. */
  #languages: Call | undefined;

  constructor(script: URL, opening: Opening) {
    this.#script = script;
    this.#opening = opening;
    this.ended = new Promise((resolve) => {
      this.#announceEnd = resolve;
    });
  }

  /** Start a worker, and have it open the profile before any call that waits. */
  async start(): Promise<void> {
    this.#interleaves = false; // Nothing is sent beside the opening.
    try {
      this.#worker = new Worker(this.#script, { type: "module", name: "horoball" });
      this.#worker.onmessage = (event: MessageEvent<Answer>) => this.#receive(event.data);
      this.#worker.onerror = (event) =>
        this.end(event.message ? hostProblem("HOST_FAILED", event.message) : hostProblem("LOAD_FAILED", this.#script));
      const waiting = this.#pending.splice(0);
      const steps = [this.#ask({ id: ++this.#lastId, opening: this.#opening })];
      if (this.#languages) {
        steps.push(this.#ask({ id: ++this.#lastId, call: this.#languages }));
      }
      this.#pending.push(...waiting);
      await Promise.all(steps);
    } catch (error) {
      const refusal = error instanceof HoroballError ? error : new HoroballError(hostProblem("LOAD_FAILED", error));
      if (refusal.reason === "INTERRUPTED") {
        return; // The page was frozen meanwhile, and `resume` starts again.
      }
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

  /**
   * End the worker, and with it the calls that it has been sent. Other calls wait for `resume`.
   *
   * A withdrawal or an erasure must not be lost, and is safe to repeat, so it waits to be sent again.
   */
  suspend(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    for (const pending of this.#pending) {
      if ("call" in pending.request && stopsSending(pending.request.call)) {
        pending.isSent = false;
      }
    }
    this.#interrupt(({ isSent }) => isSent);
  }

  /** Start a worker, if `suspend` has ended the last one. */
  resume(): void {
    if (!this.#worker) {
      this.start().catch(() => {}); // A failure ends the connection, which tells every caller.
    }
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
      this.#pending.push({ request, resolve, reject, isSent: false });
      this.#send();
    });
  }

  #send(): void {
    if (!this.#worker) {
      return;
    }
    const sendable = this.#pending.slice(0, this.#interleaves ? undefined : 1);
    for (const pending of sendable.filter(({ isSent }) => !isSent)) {
      pending.isSent = true;
      try {
        this.#worker.postMessage(pending.request);
      } catch (error) {
        this.#settle(pending.request.id, { problem: hostProblem("BAD_ARGUMENT", error) });
        return;
      }
    }
  }

  #receive(answer: Answer): void {
    const reply: Reply = JSON.parse(answer.reply);
    this.#interleaves = answer.interleaves;
    if (answer.isLast && "problem" in reply) {
      this.end(reply.problem);
    }
    this.#settle(answer.id, reply);
  }

  #settle(id: number, reply: Reply): void {
    const pending = this.#pending.find(({ request }) => request.id === id);
    this.#pending = this.#pending.filter((other) => other !== pending);
    if ("problem" in reply) {
      pending?.reject(new HoroballError(reply.problem));
    } else {
      if (pending && "call" in pending.request && pending.request.call.method === "setLanguages") {
        this.#languages = pending.request.call;
      }
      pending?.resolve("bytes" in reply ? Uint8Array.from(reply.bytes) : reply.value);
    }
    this.#send();
  }

  #interruptNetwork(): void {
    const usesNetwork = ({ request }: Pending) => "call" in request && NETWORK_METHODS.includes(request.call.method);
    const holdsWorker = this.#pending.some((pending) => pending.isSent && usesNetwork(pending));
    this.#interrupt(usesNetwork);
    if (holdsWorker) {
      this.suspend();
      this.resume();
    }
  }

  #interrupt(isCutOff: (pending: Pending) => boolean): void {
    for (const pending of this.#pending.filter(isCutOff)) {
      pending.reject(new HoroballError(hostProblem("INTERRUPTED")));
    }
    this.#pending = this.#pending.filter((pending) => !isCutOff(pending));
  }
}

/** Tell whether a call takes back the person's leave to send something. */
function stopsSending({ method, given }: Call): boolean {
  if (method === "batch") {
    return (given[0] as Call[]).some(stopsSending);
  }
  return method === "withdraw" || method === "erase" || (method === "declareAdult" && given[0] === false);
}
