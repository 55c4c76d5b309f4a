import { useState } from "preact/hooks";
import { brand } from "../brand.ts";
import { isAppleTab, joinedMark } from "../device.ts";
import { Badge, Button, Callout, Label } from "../parts/controls.tsx";
import { Sheet } from "../parts/sheet.tsx";
import type { Session } from "../session.ts";
import { words } from "../words.ts";
import { UpdateAlert } from "./alerts.tsx";

/** The first screen. It has no props while the profile is still opening. */
export function Welcome(props: { standing?: Session["standing"]; update?: (() => void) | null; onStart?: () => void }) {
  const { standing, onStart } = props;
  const [isExplaining, setExplaining] = useState(false);
  const say = words.welcome;
  return (
    <main class="step">
      <header class="hero">
        <p class="brand">
          <img class="logo" src={brand.icon} alt="" />
          <bdi>{brand.name}</bdi>
        </p>
        <h1>{say.title}</h1>
      </header>
      <UpdateAlert update={props.update ?? null} />
      {standing && joinedMark.get() && <Callout title={say.clearedTitle} text={say.cleared} />}
      {isAppleTab && <Callout title={say.homeScreenTitle} text={say.homeScreen} />}
      {standing?.erasurePending && <Callout text={say.erased} />}
      {standing?.erasureAbandoned && <Callout text={say.abandoned} />}
      <ul class="points">
        {say.points.map((point) => (
          <li key={point.icon}>
            <Badge icon={point.icon} />
            <Label title={point.title} text={point.text} />
          </li>
        ))}
      </ul>
      <footer>
        <Button disabled={!onStart} onClick={() => onStart?.()}>
          {onStart ? say.start : words.loading}
        </Button>
        <Button kind="plain" onClick={() => setExplaining(true)}>
          {say.returning}
        </Button>
      </footer>
      {isExplaining && (
        <Sheet title={say.returning} onClose={() => setExplaining(false)}>
          <p>{say.cleared}</p>
        </Sheet>
      )}
    </main>
  );
}
