/**
 * The only place where the app syncs.
 *
 * The coordinator sees when a phone calls. So the app syncs when the SDK says that a sync is overdue, and otherwise
 * only for what the coordinator learns anyway: joining, consenting to offers, erasing, and coming back online.
 */

import { type Conditions, HoroballError, type Profile, type SyncResult } from "../host/index.ts";
import { deviceConditions } from "./device.ts";

/** The time between two ticks of the timer. A longer timer would run late after the device has slept. */
const TICK_MILLISECONDS = 15_000;

/** What a sync gave: its result, the error that it threw, or null if none was due. */
export type SyncNews = SyncResult | HoroballError | null;

export class Syncer {
  readonly #profile: Profile;
  readonly #tell: (news: SyncNews) => void;
  readonly #stopping = new AbortController();
  #turn: Promise<void> = Promise.resolve();
  #timer: number | undefined;
  #hasFailed = false;
  /** When the SDK last said that a sync falls due. The coordinator can work this time out, so it hides nothing. */
  #dueAt = Date.now();

  constructor(profile: Profile, tell: (news: SyncNews) => void) {
    this.#profile = profile;
    this.#tell = tell;
  }

  start(): void {
    const { signal } = this.#stopping;
    document.addEventListener("visibilitychange", () => document.hidden || this.#syncIfOverdue(), { signal });
    addEventListener("online", () => this.#hasFailed && this.#sync({ networkReturned: true }), { signal });
    void this.#syncIfOverdue();
  }

  stop(): void {
    this.#stopping.abort();
    clearTimeout(this.#timer);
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

  /** Run one sync after those before it, tell its news, and set the timer for the next. */
  #inTurn(sync: (conditions: Conditions) => Promise<SyncResult | null>): Promise<void> {
    this.#turn = this.#turn.then(async () => {
      if (this.#stopping.signal.aborted) {
        return;
      }
      clearTimeout(this.#timer);
      try {
        const result = await sync(await deviceConditions());
        if (result) {
          this.#dueAt = Date.now() + result.nextSyncSeconds * 1000;
          this.#hasFailed = result.outcome === "failed" || result.outcome === "backing off";
        }
        this.#tell(result);
      } catch (error) {
        this.#tell(error instanceof HoroballError ? error : null);
      }
      this.#setTimer();
    });
    return this.#turn;
  }

  /**
   * Set the timer for the next tick. Ticks are counted from the due time, so that no work on personal data shifts them.
   *
   * A sync waits for the first tick after the due time. By then the screens have ranked the last sync's offers.
   */
  #setTimer(): void {
    const tick = Math.floor((Date.now() - this.#dueAt) / TICK_MILLISECONDS) + 1;
    const ticksAt = this.#dueAt + tick * TICK_MILLISECONDS;
    this.#timer = setTimeout(() => (tick > 0 ? this.#syncIfOverdue() : this.#setTimer()), ticksAt - Date.now());
  }
}
