/** The person's choices, settings and rights. */

import { useState } from "preact/hooks";
import { keepStorage, type Purpose } from "../../host/index.ts";
import { brand } from "../brand.ts";
import { isAppleTab, joinedMark, mayUseMobileData, mobileDataMark, tellsNetwork } from "../device.ts";
import { day } from "../format.ts";
import { Action, Button, Label, Section, Switch, Title } from "../parts/controls.tsx";
import { Sheet } from "../parts/sheet.tsx";
import { useRead, useSchema, useSession } from "../session.ts";
import { words } from "../words.ts";
import { Notice, PURPOSES } from "./consent.tsx";

const say = words.privacy;
const DOWNLOAD_MILLISECONDS = 60_000;

export function Privacy() {
  const session = useSession();
  const { profile, act } = session;
  const [sheet, setSheet] = useState<"notice" | "blocks" | "erase" | null>(null);
  const isKept = useRead(() => navigator.storage.persisted());
  const close = () => setSheet(null);

  async function keep(): Promise<void> {
    const notKept = isAppleTab ? say.notKeptOnApple : say.notKept;
    session.say({ text: (await keepStorage()) ? say.kept : notKept });
  }

  async function download(): Promise<void> {
    const exported = await profile.export();
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([exported], { type: "application/json" }));
    link.download = say.exportFile;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_MILLISECONDS);
    session.say({ text: JSON.parse(exported).coordinator.not_fetched ? say.exportedPart : say.exported });
  }

  return (
    <>
      <Title title={words.tabs.privacy} lead={say.lead} />
      <Allowance />
      <Choices />
      <Section title={say.settings}>
        <div class="list">
          <Action icon="ban" title={say.hidden} onClick={() => setSheet("blocks")} />
          {isKept === false && <Action icon="lock" title={say.keep} text={say.keepText} onClick={() => act(keep)} />}
          <Switch
            title={say.mobileData}
            text={tellsNetwork ? say.mobileDataText : say.anyNetworkText}
            on={mayUseMobileData()}
            onChange={(on) => act(async () => mobileDataMark.set(on ? "yes" : "no"))}
          />
        </div>
      </Section>
      <Section title={say.data}>
        <div class="list">
          <Action
            icon="info"
            title={words.notice.link}
            text={words.notice.version}
            onClick={() => setSheet("notice")}
          />
          <Action icon="download" title={say.export} text={say.exportText} onClick={() => act(download)} />
          <Action icon="bin" title={say.erase} danger onClick={() => setSheet("erase")} />
        </div>
      </Section>
      {sheet === "notice" && <Notice onClose={close} />}
      {sheet === "blocks" && <Blocks onClose={close} />}
      {sheet === "erase" && <Erase onClose={close} />}
    </>
  );
}

/** The privacy budget, as the part of it that is left. */
function Allowance() {
  const spending = useRead((profile) => profile.privacy());
  const spent = spending ? spending.epsilonSpent / spending.epsilon : 0;
  const percent = Math.max(Math.floor(100 * (1 - spent)), 0);
  return (
    <section class="allowance">
      <header>
        <h2>{say.allowance}</h2>
        <strong>{spending && say.left(percent)}</strong>
      </header>
      <div class="bar" style={{ "--part": `${spending ? percent : 0}%` }} />
      <p class="note">
        {say.allowanceText} {spending && spent > 0 && say.renews(day(spending.renewsAt))}
      </p>
    </section>
  );
}

function Choices() {
  const { profile, syncer, standing, act } = useSession();

  async function choose(purpose: Purpose, on: boolean): Promise<void> {
    if (!on) {
      return profile.withdraw([purpose]);
    }
    await profile.consent([purpose], { noticeVersion: brand.noticeVersion });
    if (purpose === "offers") {
      void syncer.checkIn();
    }
  }

  return (
    <Section title={say.choices}>
      <div class="list">
        {PURPOSES.map((purpose) => {
          const receipt = standing.consents[purpose];
          return (
            <Switch
              key={purpose}
              {...words.consent.purposes[purpose]}
              footnote={receipt && words.consent.agreedOn(day(receipt.givenAt), receipt.noticeVersion)}
              on={receipt !== undefined}
              onChange={(on) => act(() => choose(purpose, on))}
            />
          );
        })}
        <Switch {...words.consent.adult} on={standing.adult} onChange={(on) => act(() => profile.declareAdult(on))} />
      </div>
      {standing.hasConsent && (
        <Button kind="plain" onClick={() => act(() => profile.withdraw(), { text: say.stopped })}>
          {say.stopAll}
        </Button>
      )}
    </Section>
  );
}

function Blocks({ onClose }: { onClose: () => void }) {
  const { profile, act } = useSession();
  const schema = useSchema();
  const blocked = useRead(() => profile.blocked());
  const lifted = { blocked: false };
  const nameOf = (id: string) => schema?.taxonomy.find((category) => category.id === id)?.name ?? id;
  const row = (title: string, kind: string, lift: () => Promise<void>) => (
    <div key={kind + title} class="row blocked">
      <Label title={title} text={kind} />
      <Button kind="soft" onClick={() => act(lift)}>
        {say.unhide}
      </Button>
    </div>
  );
  return (
    <Sheet title={say.hidden} onClose={onClose}>
      {blocked && blocked.sponsors.length + blocked.topics.length === 0 && <p>{say.nothingHidden}</p>}
      <div class="list">
        {blocked?.sponsors.map((sponsor) => row(sponsor, say.sponsor, () => profile.blockSponsor(sponsor, lifted)))}
        {blocked?.topics.map((id) => row(nameOf(id), say.topic, () => profile.blockTopic(id, lifted)))}
      </div>
    </Sheet>
  );
}

function Erase({ onClose }: { onClose: () => void }) {
  const { profile, syncer, viewed, act } = useSession();

  async function erase(): Promise<void> {
    await profile.erase();
    viewed.clear();
    joinedMark.set("");
    mobileDataMark.set("");
    location.replace("#");
    void syncer.checkIn(); // The person may never open the app again, so the coordinator is told now.
  }

  return (
    <Sheet title={say.eraseTitle} onClose={onClose}>
      <p>{say.eraseText}</p>
      <Button kind="danger" onClick={() => act(erase, { text: say.erased })}>
        {say.eraseConfirm}
      </Button>
      <Button kind="soft" onClick={onClose}>
        {words.cancel}
      </Button>
    </Sheet>
  );
}
