/** The language of the app's own words, and their translation through the gettext catalogs in `locales`. */

interface Catalog {
  /** The forms of each message, by its English text. Only a message with a count has several. */
  readonly messages: Readonly<Record<string, readonly string[]>>;
  /** Which form goes with each count from 0 to 199. */
  readonly plurals: readonly number[];
}

type Values = Readonly<Record<string, string>>;

/** The catalogs by language, which the build fills in. All come with the script, so no request shows the choice. */
declare const CATALOGS: Readonly<Record<string, Catalog>>;

const SOURCE_LANGUAGE = "en";
const RIGHT_TO_LEFT_SCRIPTS = ["Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"];

/** Give a tag's language and script, such as "zh-Hant" for "zh-TW", or nothing if it is no tag. */
function writingOf(tag: string): string {
  try {
    const { language, script } = new Intl.Locale(tag).maximize();
    return `${language}-${script}`;
  } catch {
    return "";
  }
}

/** Give the first of the person's languages that the app has words in, and the tag of those words. */
function choose(): { locale: string; language: string } {
  const tags = [SOURCE_LANGUAGE, ...Object.keys(CATALOGS)];
  for (const locale of navigator.languages) {
    const language = tags.includes(locale) ? locale : tags.find((tag) => writingOf(tag) === writingOf(locale));
    if (language) {
      return { locale, language };
    }
  }
  return { locale: SOURCE_LANGUAGE, language: SOURCE_LANGUAGE };
}

/** `locale` is for the dates and numbers inside the app's sentences, and has the person's region. */
export const { locale, language } = choose();
export const direction = RIGHT_TO_LEFT_SCRIPTS.some((script) => writingOf(language).endsWith(script)) ? "rtl" : "ltr";
const catalog = CATALOGS[language];

/** Translate a message, and fill in its values, which it names as in "{name}". */
export function _(message: string, values: Values = {}): string {
  return fill(catalog?.messages[message]?.[0] ?? message, values);
}

/** Translate the form of a message that suits a count, and fill in "{count}" and its other values. */
export function ngettext(singular: string, plural: string, count: number, values: Values = {}): string {
  const form = catalog?.plurals[count < 100 ? count : 100 + (count % 100)] ?? 0;
  const message = catalog?.messages[singular]?.[form] ?? (count === 1 ? singular : plural);
  return fill(message, { count: count.toLocaleString(locale), ...values });
}

function fill(message: string, values: Values): string {
  return message.replaceAll(/\{(\w+)\}/g, (whole, name: string) => values[name] ?? whole);
}
