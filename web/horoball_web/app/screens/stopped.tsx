/** The screens for when there is no open profile. */

import { brand } from "../brand.ts";
import { Button, Empty, Spinner } from "../parts/controls.tsx";
import { explain, words } from "../words.ts";

export function Splash() {
  return (
    <main class="step centred">
      <img class="logo" src={brand.icon} alt="" />
      <h1 dir="auto">{brand.name}</h1>
      <Spinner text={words.loading} />
    </main>
  );
}

/** Why the profile did not open, or has closed, and the way on. */
export function Stopped(props: { error: unknown; update: (() => void) | null; onTakeOver: () => void }) {
  const { reason } = props.error as { reason?: string };
  return (
    <main class="step centred">
      <h1 class="unseen">{brand.name}</h1>
      {reason === "ANOTHER_TAB" || reason === "TAKEN_OVER" ? (
        <Empty icon="tabs" title={words.stopped.elsewhereTitle} text={words.stopped.elsewhere}>
          <Button onClick={props.onTakeOver}>{words.stopped.useHere}</Button>
          <p class="note">{words.stopped.closeOther}</p>
        </Empty>
      ) : (
        <Empty icon="info" title={words.stopped.title} text={explain(props.error)}>
          <Button onClick={props.update ?? (() => location.reload())}>
            {props.update ? words.alerts.updateNow : words.tryAgain}
          </Button>
        </Empty>
      )}
    </main>
  );
}
