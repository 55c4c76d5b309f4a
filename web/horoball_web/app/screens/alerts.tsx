/** What needs the person's attention, at the top of every tab. */

import { useState } from "preact/hooks";
import { brand } from "../brand.ts";
import { Button, Callout } from "../parts/controls.tsx";
import { Sheet } from "../parts/sheet.tsx";
import { useSession } from "../session.ts";
import { explain, words } from "../words.ts";
import { Notice, PURPOSES } from "./consent.tsx";
import { CodeForm } from "./join.tsx";

export function Alerts({ update }: { update: (() => void) | null }) {
  const { standing, health } = useSession();
  return (
    <>
      <UpdateAlert update={update} />
      {health.upgradeNeeded && !update && <Callout text={words.alerts.upgradeNeeded} />}
      {health.problem?.reason === "UNREACHABLE" && <Callout text={words.alerts.offline} />}
      {health.problem?.kind === "DiskFullError" && <Callout text={explain(health.problem)} />}
      {standing.clockErrorSeconds !== 0 && <Callout text={words.alerts.clock} />}
      {standing.hasConsent && standing.needsCode && <CodeAlert />}
      <NoticeAlert />
    </>
  );
}

export function UpdateAlert({ update }: { update: (() => void) | null }) {
  return (
    update && (
      <Callout icon="spark" text={words.alerts.update}>
        <Button onClick={update}>{words.alerts.updateNow}</Button>
      </Callout>
    )
  );
}

function CodeAlert() {
  const [isOpen, setOpen] = useState(false);
  return (
    <Callout text={words.alerts.needsCode}>
      <Button onClick={() => setOpen(true)}>{words.alerts.enterCode}</Button>
      {isOpen && (
        <Sheet title={words.join.title} onClose={() => setOpen(false)}>
          <CodeForm />
        </Sheet>
      )}
    </Callout>
  );
}

/** Ask the person to read the notice again, if they consented under another version of it. */
function NoticeAlert() {
  const { profile, standing, act } = useSession();
  const [isOpen, setOpen] = useState(false);
  const { noticeVersion } = brand;
  const outdated = PURPOSES.filter(
    (purpose) => (standing.consents[purpose]?.noticeVersion ?? noticeVersion) !== noticeVersion,
  );
  if (outdated.length === 0) {
    return null;
  }
  return (
    <Callout text={words.alerts.newNotice}>
      <Button onClick={() => setOpen(true)}>{words.alerts.review}</Button>
      {isOpen && (
        <Notice onClose={() => setOpen(false)}>
          <Button onClick={() => act(() => profile.consent(outdated, { noticeVersion }))}>
            {words.alerts.keepChoices}
          </Button>
          <Button kind="plain" onClick={() => act(() => profile.withdraw(), { text: words.privacy.stopped })}>
            {words.privacy.stopAll}
          </Button>
        </Notice>
      )}
    </Callout>
  );
}
