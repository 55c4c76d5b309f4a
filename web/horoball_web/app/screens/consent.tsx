import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Purpose } from "../../host/index.ts";
import { brand } from "../brand.ts";
import { joinedMark } from "../device.ts";
import { Button, IconButton, Label, Switch, Title } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Sheet } from "../parts/sheet.tsx";
import { useSession } from "../session.ts";
import { words } from "../words.ts";

export const PURPOSES: readonly Purpose[] = ["offers", "training", "measurement"];

/** The first choices. All start off, and nothing is stored until the person agrees. */
export function Consent({ onBack }: { onBack: () => void }) {
  const { profile, act } = useSession();
  const [chosen, setChosen] = useState<readonly Purpose[]>([]);
  const [isAdult, setAdult] = useState(false);
  const [isReading, setReading] = useState(false);

  function choose(purpose: Purpose, on: boolean): void {
    setChosen((before) => PURPOSES.filter((other) => (other === purpose ? on : before.includes(other))));
  }

  async function agree(): Promise<void> {
    await profile.consent(chosen, { noticeVersion: brand.noticeVersion });
    await profile.declareAdult(isAdult);
    joinedMark.set("");
  }

  return (
    <main class="step">
      <IconButton icon="back" label={words.back} onClick={onBack} />
      <Title title={words.consent.title} lead={words.consent.lead} />
      <div class="list">
        {PURPOSES.map((purpose) => (
          <Switch
            key={purpose}
            {...words.consent.purposes[purpose]}
            on={chosen.includes(purpose)}
            onChange={(on) => choose(purpose, on)}
          />
        ))}
      </div>
      <div class="list">
        <Switch {...words.consent.adult} on={isAdult} onChange={setAdult} />
      </div>
      <Button kind="plain" onClick={() => setReading(true)}>
        {words.notice.link}
      </Button>
      <footer>
        <p class="note">{chosen.length > 0 ? words.notice.version : words.consent.chooseOne}</p>
        <Button disabled={chosen.length === 0} onClick={() => act(agree)}>
          {words.consent.agree}
        </Button>
      </footer>
      {isReading && <Notice onClose={() => setReading(false)} />}
    </main>
  );
}

/** The privacy notice that a consent refers to. */
export function Notice({ onClose, children }: { onClose: () => void; children?: ComponentChildren }) {
  return (
    <Sheet title={words.notice.link} onClose={onClose}>
      {words.notice.parts.map((part) => (
        <Label key={part.title} {...part} />
      ))}
      {brand.noticeUrl && (
        <a class="button soft" href={brand.noticeUrl} target="_blank" rel="noopener noreferrer">
          {words.notice.full}
          <Icon name="out" />
        </a>
      )}
      <p class="note">{words.notice.version}</p>
      {children}
    </Sheet>
  );
}
