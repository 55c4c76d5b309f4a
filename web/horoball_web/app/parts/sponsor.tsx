import type { Offer } from "../../host/index.ts";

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
