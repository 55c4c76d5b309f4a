/** The offers that the phone has chosen. */

import { useRef, useState } from "preact/hooks";
import type { Obstacle, Offer, Profile } from "../../host/index.ts";
import { linkTo } from "../address.ts";
import { day } from "../format.ts";
import { Action, Button, Empty, IconButton, Label, Section, Title } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
import { useSeen } from "../parts/on-screen.ts";
import { Sheet } from "../parts/sheet.tsx";
import { inItsLanguage, Monogram, OfferPicture, sponsorStyle } from "../parts/sponsor.tsx";
import { useRead, useSession } from "../session.ts";
import { words } from "../words.ts";
import { Coupon } from "./coupon.tsx";

/** How many offers are asked for at a time. Asking enters the person in experiments, so it is about a screenful. */
const PAGE = 3;

/** The Offers tab. With an id, as from the link "#offers/12", that offer comes first. */
export function Offers({ id }: { id?: string }) {
  const { viewed } = useSession();
  const [limit, setLimit] = useState(PAGE);
  const [saved, setSaved] = useState<Offer | null>(null);
  const [isLookingBack, setLookingBack] = useState(false);
  const order = useRef<readonly number[]>([...viewed]);
  const feed = useRead((profile) => readFeed(profile, limit, order.current, id), limit);
  order.current = feed?.current.map((offer) => offer.id) ?? order.current;
  const earlier = (isLookingBack && feed?.earlier) || [];

  const card = (offer: Offer, isNew: boolean) => <Card key={offer.id} offer={offer} isNew={isNew} onSave={setSaved} />;
  return (
    <>
      <Title title={words.offers.title} lead={words.offers.lead} />
      {feed?.isLinkDead && <p class="note">{words.offers.gone}</p>}
      {feed?.current.map((offer) => card(offer, true))}
      {feed?.current.length === 0 && earlier.length === 0 && <NoOffers obstacle={feed.obstacle} />}
      {feed?.mayHaveMore && (
        <Button kind="soft" onClick={() => setLimit(limit + PAGE)}>
          {words.offers.more}
        </Button>
      )}
      {feed && feed.earlier.length > 0 && !isLookingBack && (
        <div class="list">
          <Action
            icon="tag"
            title={words.offers.earlier(feed.earlier.length)}
            text={words.offers.earlierText}
            onClick={() => setLookingBack(true)}
          />
        </div>
      )}
      {earlier.length > 0 && (
        <Section title={words.offers.earlier(earlier.length)}>{earlier.map((offer) => card(offer, false))}</Section>
      )}
      {saved && <Coupon offer={saved} onClose={() => setSaved(null)} />}
    </>
  );
}

/**
 * Read the offers for the screen. Those in `order` keep their places for as long as the SDK still has them, so that a
 * card neither moves under a finger nor vanishes because looking at it used up its last view.
 */
async function readFeed(profile: Profile, limit: number, order: readonly number[], linkedId?: string) {
  const linked = linkedId && /^\d{1,15}$/.test(linkedId) ? await profile.offer(Number(linkedId)) : null;
  const [best, shown, obstacle] = await Promise.all([
    profile.offers(limit),
    profile.shownOffers(),
    profile.whyNoOffers(),
  ]);
  const open = shown.filter((offer) => !offer.accepted);
  const first = linked ? [linked] : [];
  const known = new Map([...open, ...best, ...first].map((offer) => [offer.id, offer]));
  const ids = new Set([...first.map((offer) => offer.id), ...order, ...best.map((offer) => offer.id)]);
  return {
    current: [...ids].flatMap((id) => known.get(id) ?? []),
    earlier: open.filter((offer) => !ids.has(offer.id)),
    mayHaveMore: best.length === limit,
    isLinkDead: Boolean(linkedId) && !linked,
    obstacle,
  };
}

function NoOffers({ obstacle }: { obstacle: Obstacle | null }) {
  return (
    <Empty icon="tag" {...words.offers.empty[obstacle ?? "none"]}>
      {obstacle === null && (
        <a class="button primary" href={linkTo("interests")}>
          {words.offers.addInterests}
        </a>
      )}
      {(obstacle === "no consent" || obstacle === "not adult") && (
        <a class="button primary" href={linkTo("privacy")}>
          {words.offers.openPrivacy}
        </a>
      )}
    </Empty>
  );
}

/** One offer. A new one counts as shown once for each opening of the app, and only when it has been on screen. */
function Card({ offer, isNew, onSave }: { offer: Offer; isNew: boolean; onSave: (offer: Offer) => void }) {
  const { profile, viewed, act } = useSession();
  const [isExplaining, setExplaining] = useState(false);
  const element = useRef<HTMLElement>(null);

  function countView(): void {
    viewed.add(offer.id);
    void act(() => profile.markShown(offer));
  }

  useSeen(element, isNew && !offer.accepted && !viewed.has(offer.id) ? countView : null);
  return (
    <>
      <article ref={element} class="offer" style={sponsorStyle(offer)}>
        <div class="banner">
          <header>
            <Monogram offer={offer} />
            <Label
              title={offer.sponsor}
              text={`${words.offers.sponsored} · ${words.offers.until(day(offer.endsAt))}`}
            />
            <IconButton icon="more" label={words.offers.options(offer.title)} onClick={() => setExplaining(true)} />
          </header>
          <OfferPicture offer={offer} />
          <h2 {...inItsLanguage(offer)}>{offer.title}</h2>
        </div>
        {offer.body && (
          <p class="body" {...inItsLanguage(offer)}>
            {offer.body}
          </p>
        )}
        <p class="reason">
          <Icon name="spark" />
          <span>{offer.reasons[0]}</span>
        </p>
        <footer>
          <Button kind="soft" onClick={() => act(() => profile.dismiss(offer), { text: words.offers.dismissed })}>
            {words.offers.dismiss}
          </Button>
          <Button onClick={() => onSave(offer)}>{offer.accepted ? words.wallet.use : words.offers.save}</Button>
        </footer>
      </article>
      {isExplaining && <Reasons offer={offer} onClose={() => setExplaining(false)} />}
    </>
  );
}

/** Why an offer was chosen, and the ways to see no more like it. */
function Reasons({ offer, onClose }: { offer: Offer; onClose: () => void }) {
  const { profile, act } = useSession();

  function block(set: (options: { blocked: boolean }) => Promise<void>): void {
    onClose();
    void act(() => set({ blocked: true }), { text: words.offers.blocked, undo: () => set({ blocked: false }) });
  }

  return (
    <Sheet title={words.offers.why} onClose={onClose}>
      {offer.reasons.map((reason) => (
        <p key={reason} class="reason">
          <Icon name="spark" />
          <span>{reason}</span>
        </p>
      ))}
      <p class="note">{words.offers.whyNote}</p>
      <div class="list">
        <Action
          icon="ban"
          title={words.offers.blockSponsor(offer.sponsor)}
          onClick={() => block((options) => profile.blockSponsor(offer.sponsor, options))}
        />
        {offer.topics.map((topic) => (
          <Action
            key={topic.categoryId}
            icon="ban"
            title={words.offers.blockTopic(topic.name)}
            onClick={() => block((options) => profile.blockTopic(topic.categoryId, options))}
          />
        ))}
      </div>
    </Sheet>
  );
}
