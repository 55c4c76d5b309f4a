/** The parts of an offer that are its sponsor's own: its colour, its monogram, its picture and its words. */

import { useEffect, useState } from "preact/hooks";
import type { Offer } from "../../host/index.ts";
import { useSession } from "../session.ts";

const HUES = [8, 28, 145, 172, 198, 222, 268, 336];

/** Give the style that colours an offer by its sponsor's name, so that a sponsor always looks the same. */
export function sponsorStyle(offer: Offer): Record<string, string> {
  const hash = [...offer.sponsor].reduce((sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) % 1009, 0);
  return { "--hue": String(HUES[hash % HUES.length]) };
}

/** The first letter of an offer's sponsor, in place of a logo. */
export function Monogram({ offer }: { offer: Offer }) {
  return (
    <span class="monogram" aria-hidden="true">
      {/[\p{L}\p{N}]/u.exec(offer.sponsor)?.[0].toLocaleUpperCase()}
    </span>
  );
}

/** Give the attributes of an element that holds an offer's words. With no stated language, each text sets its own. */
export function inItsLanguage(offer: Offer) {
  return { lang: offer.language, dir: offer.language ? offer.direction : "auto" } as const;
}

/** An offer's picture, whole, read from the profile's own file. Its place is kept meanwhile, so that nothing moves. */
export function OfferPicture({ offer }: { offer: Offer }) {
  const { profile } = useSession();
  const [address, setAddress] = useState("");
  const { picture } = offer;

  useEffect(() => {
    if (!picture) {
      return;
    }
    const made = profile.picture(offer).then(
      (bytes) => (bytes ? URL.createObjectURL(new Blob([bytes.slice()], { type: "image/webp" })) : ""),
      () => "",
    );
    void made.then(setAddress);
    return () => void made.then(URL.revokeObjectURL);
  }, [profile, picture?.digest]);

  return (
    picture && (
      <div class="picture" style={{ aspectRatio: `${picture.width} / ${picture.height}` }}>
        {address && <img src={address} alt={picture.altText} {...inItsLanguage(offer)} />}
      </div>
    )
  );
}
