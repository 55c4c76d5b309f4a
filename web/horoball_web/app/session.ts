/** What every screen shares: the open profile, where the person stands, and the way to change anything. */

import { createContext } from "preact";
import { useContext, useEffect, useMemo, useState } from "preact/hooks";
import { HoroballError, type Problem, type Profile, type Schema } from "../host/index.ts";
import { Syncer, type SyncNews } from "./syncer.ts";
import { explain } from "./words.ts";

/** A passing message at the foot of the screen. */
export interface Toast {
  readonly text: string;
  readonly undo?: () => Promise<unknown>;
}

/** What the latest sync said that the person may need to hear. */
interface Health {
  readonly problem: Problem | null;
  readonly upgradeNeeded: boolean;
}

export interface Session {
  readonly profile: Profile;
  readonly syncer: Syncer;
  readonly standing: Awaited<ReturnType<typeof readStanding>>;
  /** The schema, which is undefined until a screen has asked for it and it has been read. Screens call `useSchema`. */
  readonly schema: Schema | null | undefined;
  wantSchema(isWanted: true): void;
  readonly health: Health;
  /** A number that rises whenever the profile may have changed. */
  readonly revision: number;
  readonly toast: Toast | null;
  say(toast: Toast | null): void;
  /** Make a change, and have the screens read the profile again. Give false, and say why, if it failed. */
  act(change: () => Promise<unknown>, done?: Toast): Promise<boolean>;
  /** The ids of the offers whose view has been counted since the app was opened. */
  readonly viewed: Set<number>;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) {
    throw new Error("A screen needs an open profile.");
  }
  return session;
}

/** Read from the profile now, after every change to it, and when `key` changes. Gives undefined until the first. */
export function useRead<Value>(read: (profile: Profile) => Promise<Value>, key?: unknown): Value | undefined {
  const { profile, revision, say } = useSession();
  return useLatest(
    () => read(profile),
    [revision, key],
    (error) => say({ text: explain(error) }),
  );
}

/** Give the schema, or undefined while it is read. A large one is slow to read, so the list of offers does without. */
export function useSchema(): Schema | null | undefined {
  const { schema, wantSchema } = useSession();
  useEffect(() => wantSchema(true), [wantSchema]);
  return schema;
}

/** Run a profile's session, syncs included. Gives null until the profile has first been read. */
export function useNewSession(profile: Profile, onFailure: (error: unknown) => void): Session | null {
  const [revision, setRevision] = useState(0);
  const [downloads, setDownloads] = useState(0);
  const [health, setHealth] = useState<Health>({ problem: null, upgradeNeeded: false });
  const [toast, say] = useState<Toast | null>(null);
  const [isSchemaWanted, wantSchema] = useState(false);
  const [viewed] = useState(() => new Set<number>());
  const syncer = useMemo(() => new Syncer(profile, hear), [profile]);
  const standing = useLatest(() => readStanding(profile), [revision], onFailure);
  const schema = useLatest(
    async () => (isSchemaWanted ? profile.schema() : undefined),
    [isSchemaWanted, downloads, standing?.enrolled],
    onFailure,
  );
  const isReady = standing !== undefined;

  // The first screen reads before the first sync starts, since some browsers answer nothing during a sync.
  useEffect(() => {
    if (isReady) {
      syncer.start();
      return () => syncer.stop();
    }
  }, [syncer, isReady]);

  // An offer may have ended while the app was out of sight.
  useEffect(() => {
    const refresh = () => document.hidden || setRevision((before) => before + 1);
    document.addEventListener("visibilitychange", refresh);
    return () => document.removeEventListener("visibilitychange", refresh);
  }, []);

  function hear(news: SyncNews): void {
    if (news instanceof HoroballError) {
      setHealth((before) => ({ ...before, problem: news }));
    } else if (news.outcome !== "backing off") {
      setHealth({ problem: news.error, upgradeNeeded: news.upgradeNeeded });
      setDownloads((bytes) => bytes + news.downloadedBytes);
    }
    setRevision((before) => before + 1);
  }

  async function act(change: () => Promise<unknown>, done?: Toast): Promise<boolean> {
    try {
      await change();
      if (done) {
        say(done);
      }
      return true;
    } catch (error) {
      say({ text: explain(error) });
      return false;
    } finally {
      setRevision((before) => before + 1);
    }
  }

  return isReady ? { profile, syncer, standing, schema, wantSchema, health, revision, toast, say, act, viewed } : null;
}

async function readStanding(profile: Profile) {
  const [consents, adult, enrolled, needsCode, erasurePending, erasureAbandoned, clockErrorSeconds] = await Promise.all(
    [
      profile.consents(),
      profile.adult(),
      profile.enrolled(),
      profile.needsCode(),
      profile.erasurePending(),
      profile.erasureAbandoned(),
      profile.clockErrorSeconds(),
    ],
  );
  const hasConsent = Object.keys(consents).length > 0;
  const isMember = enrolled || (await profile.interests()).length > 0;
  const erasure = { erasurePending, erasureAbandoned };
  return { consents, hasConsent, adult, enrolled, isMember, needsCode, clockErrorSeconds, ...erasure };
}

/** Give the answer to the latest reading, and keep the one before it until that comes. */
function useLatest<Value>(read: () => Promise<Value>, inputs: unknown[], onError: (error: unknown) => void) {
  const [value, setValue] = useState<Value | undefined>(undefined);
  useEffect(() => {
    let isLatest = true;
    read().then(
      (answer) => isLatest && setValue(answer),
      (error) => isLatest && onError(error),
    );
    return () => {
      isLatest = false;
    };
  }, inputs);
  return value;
}
