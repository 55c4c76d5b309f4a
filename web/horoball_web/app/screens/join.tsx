/** Joining with a code, from a link or typed in. */

import { useEffect, useState } from "preact/hooks";
import { codeIn } from "../address.ts";
import { linkCodeMark } from "../device.ts";
import { Button, Empty, Field, Spinner, Title } from "../parts/controls.tsx";
import { useSession } from "../session.ts";
import { explain, words } from "../words.ts";

/** Join with the code of the link that opened the app, once the person has consented. Gives true meanwhile. */
export function useLinkCode(route: readonly string[]): boolean {
  const { profile, syncer, standing, act } = useSession();
  const [isJoining, setJoining] = useState(false);
  useEffect(() => {
    const code = linkCodeMark.get();
    if (code && standing.hasConsent) {
      linkCodeMark.set("");
      setJoining(true);
      const join = async () => {
        await profile.enrol(code);
        if (!standing.enrolled) {
          await syncer.checkIn();
        }
      };
      void act(join).then(() => setJoining(false));
    }
  }, [standing.hasConsent, route]);
  return isJoining || linkCodeMark.get() !== "";
}

/** The screen between consenting and being a member. */
export function Join({ isUsingLink }: { isUsingLink: boolean }) {
  const { profile, syncer, standing, health, act } = useSession();
  const [isRetyping, setRetyping] = useState(false);
  const isAsking = standing.needsCode || isRetyping;
  if (isUsingLink || !(isAsking || health.problem)) {
    return (
      <main class="step centred">
        <h1 class="unseen">{words.join.join}</h1>
        <Spinner text={words.join.joining} />
      </main>
    );
  }
  return (
    <main class={isAsking ? "step" : "step centred"}>
      {isAsking ? (
        <>
          <Title title={words.join.title} lead={words.join.lead} />
          <CodeForm />
        </>
      ) : (
        <Empty icon="info" title={words.join.waitingTitle} text={`${explain(health.problem)} ${words.join.waiting}`}>
          <Button onClick={() => syncer.checkIn()}>{words.tryAgain}</Button>
          <Button kind="plain" onClick={() => setRetyping(true)}>
            {words.join.otherCode}
          </Button>
        </Empty>
      )}
      <Button kind="plain" onClick={() => act(() => profile.erase())}>
        {words.join.startOver}
      </Button>
    </main>
  );
}

export function CodeForm() {
  const { profile, syncer, standing, health } = useSession();
  const [typed, setTyped] = useState("");
  const [error, setError] = useState("");
  const [isJoining, setJoining] = useState(false);
  const { problem } = health;
  const wasRefused = standing.needsCode && problem?.kind === "UnauthenticatedError";
  const lastTry = wasRefused ? words.join.refused : problem && explain(problem);

  async function join(event: Event): Promise<void> {
    event.preventDefault();
    setJoining(true);
    setError("");
    try {
      await profile.enrol(codeIn(typed));
      await syncer.checkIn();
    } catch (refusal) {
      setError(explain(refusal));
    }
    setJoining(false);
  }

  return (
    <form class="stack" onSubmit={join}>
      <Field label={words.join.code} value={typed} error={isJoining ? "" : error || lastTry || ""} onInput={setTyped} />
      <Button disabled={isJoining || !typed.trim()}>{isJoining ? words.join.joining : words.join.join}</Button>
    </form>
  );
}
