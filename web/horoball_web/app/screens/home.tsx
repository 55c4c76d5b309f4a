import { useEffect } from "preact/hooks";
import { linkTo } from "../address.ts";
import { Icon } from "../parts/icon.tsx";
import { useSession } from "../session.ts";
import { words } from "../words.ts";
import { Alerts } from "./alerts.tsx";
import { Earnings } from "./earnings.tsx";
import { Interests } from "./interests.tsx";
import { Offers } from "./offers.tsx";
import { Privacy } from "./privacy.tsx";
import { Wallet } from "./wallet.tsx";

const TABS = [
  { name: "offers", icon: "tag", View: Offers },
  { name: "wallet", icon: "wallet", View: Wallet },
  { name: "interests", icon: "heart", View: Interests },
  { name: "earnings", icon: "coins", View: Earnings },
  { name: "privacy", icon: "shield", View: Privacy },
] as const;

/** A member's app: the tab that the address names, above the tab bar. */
export function Home({ route, update }: { route: readonly string[]; update: (() => void) | null }) {
  const current = TABS.find((tab) => tab.name === route[0]) ?? TABS[0];
  const { say } = useSession();
  useEffect(() => say(null), [current]);
  return (
    <>
      <main class="tab">
        <Alerts update={update} />
        <current.View key={route[1]} id={route[1]} />
      </main>
      <nav class="tabs" aria-label={words.tabs.label}>
        {TABS.map((tab) => (
          <a key={tab.name} href={linkTo(tab.name)} aria-current={tab === current ? "page" : undefined}>
            <Icon name={tab.icon} />
            {words.tabs[tab.name]}
          </a>
        ))}
      </nav>
    </>
  );
}
