import { useEffect, useState } from "preact/hooks";
import type { Acceptance, Offer } from "../../host/index.ts";
import { day } from "../format.ts";
import { Button, Callout, Label } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { Sheet } from "../parts/sheet.tsx";
import { inItsLanguage, Monogram, OfferPicture, sponsorStyle } from "../parts/sponsor.tsx";
import { useRead, useSession } from "../session.ts";
import { words } from "../words.ts";

/** Accept an offer, and show it as a coupon. It closes by itself if the offer ends or is taken down. */
export function Coupon({ offer, onClose }: { offer: Offer; onClose: () => void }) {
  const { profile, act } = useSession();
  const [acceptance, setAcceptance] = useState<Acceptance | null>(null);
  useEffect(() => {
    void act(() => profile.accept(offer).then(setAcceptance)).then((isAccepted) => isAccepted || onClose());
  }, []);
  return acceptance && <CouponSheet offer={offer} acceptance={acceptance} onClose={onClose} />;
}

/** The SDK's notice comes first. The link and the code are not on the page until the person has passed it. */
function CouponSheet({ offer, acceptance, onClose }: { offer: Offer; acceptance: Acceptance; onClose: () => void }) {
  const { profile, act, say } = useSession();
  const [isRevealed, setRevealed] = useState(false);
  const isGone = useRead(async () => !(await profile.wallet()).some((kept) => kept.id === offer.id));
  useEffect(() => {
    if (isGone) {
      say({ text: words.offers.gone });
      onClose();
    }
  }, [isGone, say, onClose]);

  function remove(): void {
    onClose();
    void act(() => profile.dismiss(offer), { text: words.wallet.removed });
  }

  return (
    <Sheet title={words.wallet.saved} onClose={onClose}>
      <div class="banner" style={sponsorStyle(offer)}>
        <header>
          <Monogram offer={offer} />
          <Label title={offer.sponsor} text={words.offers.until(day(offer.endsAt))} />
        </header>
        <OfferPicture offer={offer} />
        <h3 {...inItsLanguage(offer)}>{offer.title}</h3>
        {offer.body && (
          <p class="body" {...inItsLanguage(offer)}>
            {offer.body}
          </p>
        )}
      </div>
      {isRevealed ? (
        <Redemption acceptance={acceptance} />
      ) : (
        <>
          <Callout icon="shield" title={words.wallet.before} text={acceptance.notice} />
          <Button onClick={() => setRevealed(true)}>{words.wallet.reveal}</Button>
          <Button kind="soft" onClick={onClose}>
            {words.wallet.later}
          </Button>
        </>
      )}
      {offer.accepted && (
        <Button kind="plain" onClick={remove}>
          {words.wallet.remove}
        </Button>
      )}
    </Sheet>
  );
}

function Redemption({ acceptance }: { acceptance: Acceptance }) {
  const { act } = useSession();
  const { couponCode, link } = acceptance;
  const site = webSiteOf(link);
  const copy = () => act(() => navigator.clipboard.writeText(couponCode), { text: words.wallet.copied });
  return (
    <>
      {couponCode && (
        <>
          <p class="code">
            <small>{words.wallet.code}</small>
            <bdi>{couponCode}</bdi>
          </p>
          <Button kind={site ? "soft" : "primary"} onClick={copy}>
            {words.wallet.copy}
          </Button>
        </>
      )}
      {site && (
        <a class="button primary" href={link} target="_blank" rel="noopener noreferrer">
          {words.wallet.open(site)}
          <Icon name="out" />
        </a>
      )}
      {!(couponCode || site) && <p class="note">{words.wallet.noCode}</p>}
    </>
  );
}

/** Give the host that a link leads to, or nothing if it is not a web address. */
function webSiteOf(link: string): string {
  try {
    const { protocol, hostname } = new URL(link);
    return protocol === "https:" || protocol === "http:" ? hostname : "";
  } catch {
    return "";
  }
}
