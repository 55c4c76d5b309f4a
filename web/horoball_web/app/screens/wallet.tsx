/** The person's saved offers, and their purchases. */

import { useState } from "preact/hooks";
import type { Category, Offer, Purchase } from "../../host/index.ts";
import { linkTo } from "../address.ts";
import { day, lastName, readPrice } from "../format.ts";
import { placeOf, Search } from "../parts/categories.tsx";
import { Action, Badge, Button, Empty, Field, Label, Section, Title } from "../parts/controls.tsx";
import { Sheet } from "../parts/sheet.tsx";
import { inItsLanguage, Monogram, sponsorStyle } from "../parts/sponsor.tsx";
import { useRead, useSession } from "../session.ts";
import { words } from "../words.ts";
import { Coupon } from "./coupon.tsx";

const PURCHASES_AT_A_TIME = 5;

export function Wallet() {
  const offers = useRead((profile) => profile.wallet());
  const [opened, setOpened] = useState<Offer | null>(null);
  return (
    <>
      <Title title={words.tabs.wallet} lead={words.wallet.lead} />
      {offers?.map((offer) => (
        <button
          key={offer.id}
          type="button"
          class="ticket"
          style={sponsorStyle(offer)}
          onClick={() => setOpened(offer)}
        >
          <Monogram offer={offer} />
          <span class="label">
            <small dir="auto">{offer.sponsor}</small>
            <bdi {...inItsLanguage(offer)}>{offer.title}</bdi>
            <small>{words.offers.until(day(offer.endsAt))}</small>
          </span>
          <span class="stub">{words.wallet.use}</span>
        </button>
      ))}
      {offers?.length === 0 && (
        <Empty icon="wallet" title={words.wallet.emptyTitle} text={words.wallet.empty}>
          <a class="button primary" href={linkTo("offers")}>
            {words.wallet.seeOffers}
          </a>
        </Empty>
      )}
      {offers && <Purchases />}
      {opened && <Coupon offer={opened} onClose={() => setOpened(null)} />}
    </>
  );
}

function Purchases() {
  const [isAdding, setAdding] = useState(false);
  const [shown, setShown] = useState(PURCHASES_AT_A_TIME);
  const { profile, act } = useSession();
  const held = useRead(async (reader) => ({
    purchases: (await reader.purchases()).reverse(),
    categories: (await reader.interests()).filter((interest) => interest.source === "purchase"),
    days: await reader.historyDays(),
  }));

  function titleOf({ lines }: Purchase): string {
    const id = lines[0]?.category ?? "";
    const name = lastName(held?.categories.find((interest) => interest.categoryId === id)?.path ?? id);
    return lines.length > 1 ? words.purchases.andMore(name, lines.length - 1) : name;
  }

  return (
    <Section title={words.purchases.title}>
      <div class="list">
        <Action
          icon="plus"
          title={words.purchases.add}
          text={words.purchases.addText}
          onClick={() => setAdding(true)}
        />
        {held?.purchases.slice(0, shown).map((purchase) => (
          <div key={purchase.id} class="row">
            <Badge icon="bag" />
            <Label title={titleOf(purchase)} text={day(Number(purchase.at))} />
            <Button
              kind="plain"
              onClick={() => act(() => profile.removePurchase(purchase.id), { text: words.purchases.removed })}
            >
              {words.purchases.remove}
            </Button>
          </div>
        ))}
      </div>
      {held && held.purchases.length > shown && (
        <Button kind="plain" onClick={() => setShown(shown + PURCHASES_AT_A_TIME)}>
          {words.purchases.showMore}
        </Button>
      )}
      {held && <p class="note">{words.purchases.kept(held.days)}</p>}
      {isAdding && <NewPurchase onClose={() => setAdding(false)} />}
    </Section>
  );
}

function NewPurchase({ onClose }: { onClose: () => void }) {
  const { profile, act } = useSession();
  const [id] = useState(() => crypto.randomUUID()); // One id for the sheet, so that a double tap records one purchase.
  const [category, setCategory] = useState<Category | null>(null);
  const [price, setPrice] = useState("");
  const [error, setError] = useState("");

  async function save(event: Event, bought: Category): Promise<void> {
    event.preventDefault();
    const amountMinor = readPrice(price);
    if (amountMinor === null) {
      setError(words.purchases.badPrice);
    } else if (
      await act(() => profile.recordPurchase([bought.id], { amountMinor, id }), { text: words.purchases.saved })
    ) {
      onClose();
    }
  }

  return (
    <Sheet title={words.purchases.add} onClose={onClose}>
      {category ? (
        <form class="stack" onSubmit={(event) => save(event, category)}>
          <div class="list">
            <div class="row">
              <Label title={category.name} text={placeOf(category)} />
              <Button kind="plain" onClick={() => setCategory(null)}>
                {words.purchases.change}
              </Button>
            </div>
          </div>
          <Field label={words.purchases.price} inputMode="decimal" value={price} error={error} onInput={setPrice} />
          <Button>{words.purchases.save}</Button>
        </form>
      ) : (
        <div class="stack tall">
          <Search
            label={words.purchases.what}
            row={(found) => (
              <Action
                key={found.id}
                icon="bag"
                title={found.name}
                text={placeOf(found)}
                onClick={() => setCategory(found)}
              />
            )}
          >
            <p class="note">{words.purchases.addText}</p>
          </Search>
        </div>
      )}
    </Sheet>
  );
}
