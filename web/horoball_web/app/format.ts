/** Money as the person's browser writes it, and dates in the language of the sentences that hold them. */

import { brand } from "./brand.ts";
import { locale } from "./language.ts";

export function money(minor: number, currency: string): string {
  const usual = new Intl.NumberFormat(undefined, { style: "currency", currency }).resolvedOptions();
  const decimals = currency === brand.currency ? brand.decimals : (usual.maximumFractionDigits ?? 2);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (minor / 10 ** decimals).toLocaleString(undefined, { style: "currency", currency, ...digits });
}

/** Read a typed price as minor units of the brand's currency, or give null. A point or a comma marks the decimals. */
export function readPrice(typed: string): number | null {
  const [, whole, fraction = ""] = /^(\d{1,9})(?:[.,](\d+))?$/.exec(typed.trim()) ?? [];
  if (whole === undefined || fraction.length > brand.decimals) {
    return null;
  }
  return Number(whole + fraction.padEnd(brand.decimals, "0"));
}

/** Write a time in Unix seconds as a day, with its year unless that is this year. */
export function day(seconds: number): string {
  const date = new Date(seconds * 1000);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString(locale, { day: "numeric", month: "short", year });
}

/** Give the last name in a category's path. */
export function lastName(path: string): string {
  return path.split(" > ").at(-1) ?? path;
}
