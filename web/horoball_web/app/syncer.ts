/**
 * The only place where the app syncs.
 *
 * The coordinator sees when a phone calls. So the app syncs when the SDK says that a sync is overdue, and otherwise
 * only for what the coordinator learns anyway: joining, consenting to offers, erasing, and coming back online. The
 * SDK picks the moment of a sync's first call, so that the work before it does not show.
 */

import { type Conditions, HoroballError, type Profile, type SyncResult } from "../host/index.ts";
import { deviceConditions } from "./device.ts";

/** How often to ask whether a sync is overdue. No timer is set at launch, and one runs late after the device sleeps. */
const POLL_MILLISECONDS = 15_000;

/** What a sync gave: its result, or the error that it threw. */
export type SyncNews = SyncResult | HoroballError;

export class Syncer {
  readonly #profile: Profile;
  readonly #tell: (news: SyncNews) => void;
  readonly #stopping = new AbortController();
  #turn: Promise<void> = Promise.resolve();
  #dueTimer: number | undefined;
  #pollTimer: number | undefined;
  #hasFailed = false;

  constructor(profile: Profile, tell: (news: SyncNews) => void) {
    this.#profile = profile;
    this.#tell = tell;
  }

  start(): void {
    const { signal } = this.#stopping;
    document.addEventListener("visibilitychange", () => document.hidden || this.#syncIfOverdue(), { signal });
    addEventListener("online", () => this.#hasFailed && this.#sync({ networkReturned: true }), { signal });
    this.#pollTimer = setInterval(() => this.#syncIfOverdue(), POLL_MILLISECONDS);
    void this.#syncIfOverdue();
  }

  stop(): void {
    this.#stopping.abort();
    clearTimeout(this.#dueTimer);
    clearInterval(this.#pollTimer);
  }

  /** Tell the coordinator of a join or an erasure, and fetch what is public. This sends no report. */
  checkIn(): Promise<void> {
    return this.#sync({ downloadsOnly: true, networkReturned: true, batteryLow: false });
  }

  #sync(overrides: Conditions): Promise<void> {
    return this.#inTurn((conditions) => this.#profile.sync({ ...conditions, ...overrides }));
  }

  #syncIfOverdue(): Promise<void> {
    return this.#inTurn((conditions) => this.#profile.syncIfOverdue(conditions));
  }

  /** Run one sync after those before it, tell its news, and set the timer for the time that it names. */
  #inTurn(sync: (conditions: Conditions) => Promise<SyncResult | null>): Promise<void> {
    this.#turn = this.#turn.then(async () => {
      if (this.#stopping.signal.aborted) {
        return;
      }
      try {
        const result = await sync(await deviceConditions());
        if (result) {
          this.#hasFailed = result.outcome === "failed" || result.outcome === "backing off";
          clearTimeout(this.#dueTimer);
          this.#dueTimer = setTimeout(() => this.#syncIfOverdue(), result.nextSyncSeconds * 1000 || POLL_MILLISECONDS);
          this.#tell(result);
        }
      } catch (error) {
        if (error instanceof HoroballError) {
          this.#tell(error);
        }
      }
    });
    return this.#turn;
  }
}
