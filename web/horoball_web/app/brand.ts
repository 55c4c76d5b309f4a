/** The publisher's brand, which the build writes into the page. */

interface Brand {
  readonly name: string;
  readonly icon: string;
  readonly currency: string;
  /** How many digits of the currency are minor units. */
  readonly decimals: number;
  readonly noticeUrl: string;
  readonly noticeVersion: string;
  /** How many days a phone keeps a purchase, from the operator's `app.json`. */
  readonly historyDays: number;
}

export const brand: Brand = JSON.parse(document.body.dataset.brand ?? "{}");
