/**
 * The SDK's `Profile` and the values that it takes and gives, as TypeScript.
 *
 * Names are Python's, in camel case. Every method and property is an async method. Python's `*arguments` are one
 * array, and its keyword-only arguments are a last object. Times are Unix seconds. Amounts are minor units, such as
 * cents. A test holds these types to the Python.
 */

/** A use of a person's data that they can consent to, separately from the others. */
export type Purpose = "offers" | "training" | "measurement";

/** A reason why a profile shows no new offer, whatever the person likes. */
export type Obstacle = "no consent" | "not adult" | "not synced" | "wrong clock" | "catalog expired";

/** How a sync ended. */
export type Outcome =
  "synced" | "failed" | "no consent" | "not enrolled" | "metered" | "battery low" | "backing off" | "already syncing";

/** A time, as a date or in Unix seconds. */
export type Moment = Date | number;

/** What the SDK says of an error. A thrown `HoroballError` has the same fields. */
export interface Problem {
  /** The name of the error's class in the SDK, such as "RefusedError" or "DiskFullError". */
  readonly kind: string;
  /** The stable reason, for programs, such as "NO_CONSENT". */
  readonly reason: string;
  readonly message: string;
  /** The input at fault, or empty. */
  readonly field: string;
  /** How long to wait, where waiting helps. */
  readonly retrySeconds: number;
}

/** The record that the person consented to one purpose. */
export interface ConsentReceipt {
  readonly purpose: Purpose;
  readonly noticeVersion: string;
  readonly givenAt: number;
}

/** A like or a dislike that the profile holds. */
export interface Interest {
  readonly categoryId: string;
  /** The category's path, such as "Food > Coffee", or null while the taxonomy has no such category. */
  readonly path: string | null;
  readonly liked: boolean;
  readonly source: string;
  readonly recordedAt: number;
  readonly expiresAt: number | null;
  /** A sensitive interest is kept for the person to see, and is used for nothing. */
  readonly sensitive: boolean;
}

/** One line of a receipt. */
export interface Line {
  readonly category: string;
  readonly amountMinor: number;
}

/** One receipt: all that the person bought at one time. The profile gives its time in Unix seconds. */
export interface Purchase {
  readonly id: string;
  readonly lines: readonly Line[];
  readonly at: Moment;
}

/** A category that the model thinks the person may like, although they have said nothing of it. */
export interface Guess {
  readonly categoryId: string;
  readonly path: string;
  readonly chance: number;
}

/** One category of the taxonomy. */
export interface Category {
  readonly id: string;
  readonly name: string;
  readonly path: string;
  /** The id of the category above, or null at the top. */
  readonly parentId: string | null;
  readonly sensitive: boolean;
}

/** A fact about a person that takes one of a few values, such as their age group. */
export interface Attribute {
  readonly name: string;
  readonly values: readonly string[];
  readonly sensitive: boolean;
}

/** The categories and attributes that the person can choose from. */
export interface Schema {
  /** Every category. */
  readonly taxonomy: readonly Category[];
  readonly attributes: readonly Attribute[];
}

/** An imported interest that names exactly one category. */
export interface Matched {
  readonly categoryId: string;
  /** 1 for a like, and -1 for a dislike. */
  readonly value: number;
  readonly time: number | null;
  readonly source: "facebook" | "instagram" | "x" | "linkedin" | "spotify" | "csv";
}

/** An imported interest that names no category, or several. */
export interface Unmatched {
  readonly name: string;
  readonly reason: "unknown" | "ambiguous";
  readonly candidateIds: readonly string[];
}

/** The result of importing a file of interests. */
export interface Matches {
  readonly matched: readonly Matched[];
  readonly unmatched: readonly Unmatched[];
  /** Sentences to show to the person, about what was skipped. */
  readonly notes: readonly string[];
}

/** What counts as a conversion in an experiment. */
export interface Goal {
  readonly name: string;
  readonly categories: readonly string[];
  readonly event: string;
  readonly revenueCapMinor: number;
}

/** The person's place in one experiment. */
export interface ExperimentEntry {
  readonly campaignId: number;
  readonly arm: number;
  readonly enteredAt: number;
  readonly closesAt: number;
  readonly goals: readonly Goal[];
  readonly reserve: number;
  readonly owner: string;
}

/** A category that an offer is aimed at, which the person can block. */
export interface Topic {
  readonly categoryId: string;
  readonly name: string;
}

/** An offer's picture, which is on the phone. `Profile.picture` gives its bytes. */
export interface Picture {
  readonly digest: string;
  readonly width: number;
  readonly height: number;
  readonly altText: string;
}

/** An offer that the phone has chosen for the person. Show all of its text as plain text. */
export interface Offer {
  readonly id: number;
  readonly sponsor: string;
  readonly title: string;
  readonly body: string;
  /** The language of the title, the body and the picture's text. It is empty if the sponsor stated none. */
  readonly language: string;
  readonly direction: "ltr" | "rtl";
  /** Null if the offer has no picture, or no sync has fetched it yet. */
  readonly picture: Picture | null;
  /** Why the phone chose the offer, in words for the person. */
  readonly reasons: readonly string[];
  readonly topics: readonly Topic[];
  readonly accepted: boolean;
  readonly endsAt: number;
}

/** The link and coupon of an accepted offer. Show the notice before either is used. */
export interface Acceptance {
  readonly notice: string;
  readonly link: string;
  readonly couponCode: string;
}

/** The sponsors, by folded name, and the topics, by category id, that the person has blocked. */
export interface Blocked {
  readonly sponsors: readonly string[];
  readonly topics: readonly string[];
}

/** What the app knows about the device when it syncs. */
export interface Conditions {
  /** The network costs money: the sync makes only small downloads and small reports of results. */
  readonly metered?: boolean;
  /** The battery is low: the sync only finishes an erasure. */
  readonly batteryLow?: boolean;
  /** The device has just come back online: the sync does not wait out an earlier failure. */
  readonly networkReturned?: boolean;
  /** The sync must join no round, as at a first run before the person has said what they like. */
  readonly downloadsOnly?: boolean;
}

/** What one sync did, and when the app should sync again. */
export interface SyncResult {
  readonly outcome: Outcome;
  readonly nextSyncSeconds: number;
  readonly reported: readonly string[];
  readonly refusals: readonly Problem[];
  readonly upgradeNeeded: boolean;
  readonly error: Problem | null;
  readonly erased: boolean;
  readonly clockErrorSeconds: number;
  readonly downloadedBytes: number;
  readonly uploadedBytes: number;
}

/** What the person has earned for their phone's reports. */
export interface Statement {
  readonly currency: string;
  readonly reports: number;
  readonly earnedMinor: number;
  readonly owedMinor: number;
  readonly inPayoutMinor: number;
  readonly paidMinor: number;
  /** How much of all that was earned is a share of what marketers paid. The rest is flat credit. */
  readonly shareMinor: number;
}

/** How much of its privacy budget a phone has spent in the period that ends now. */
export interface Spending {
  readonly epsilonSpent: number;
  readonly epsilon: number;
  readonly delta: number;
  readonly renewsAt: number;
}

/** The methods that call the coordinator. No other waits for the network. */
export type NetworkMethod = "sync" | "syncIfOverdue" | "statement" | "export";

/** The calls that a batch can hold. They give no result, since none has run when it returns. */
export type Edits = {
  [Name in Exclude<keyof Profile, "batch" | "close" | "closed" | "erase" | NetworkMethod>]: (
    ...given: Parameters<Profile[Name]>
  ) => void;
};

/**
 * A person's data in one file of the browser's private storage, and all that an app can do with it.
 *
 * Any method may reject with a `HoroballError`. A category is named by its id, its name or its path.
 */
export interface Profile {
  /** Close the profile, so that another tab can open it. A sync that is under way is cut off, which is safe. */
  close(): Promise<void>;
  /** Wait until the profile closes, and give why: CLOSED, TAKEN_OVER by another tab, or HOST_FAILED. */
  closed(): Promise<Problem>;
  /** Store the edits that a function makes as one write, whole or not at all. The function must not await. */
  batch(edit: (edits: Edits) => void): Promise<void>;

  /** Record that the person consents to some purposes. Until they consent to one, nothing is stored or sent. */
  consent(purposes: readonly Purpose[], options: { noticeVersion: string }): Promise<void>;
  /** End consent to some purposes, or with none to all. This works offline, and is on disk when it resolves. */
  withdraw(purposes?: readonly Purpose[]): Promise<void>;
  /** Give the receipt of each purpose that the person consents to now. */
  consents(): Promise<Partial<Record<Purpose, ConsentReceipt>>>;
  /** Declare whether the person is an adult. Until they are, they get no offers. */
  declareAdult(adult?: boolean): Promise<void>;
  /** Tell whether the app has declared the person an adult. */
  adult(): Promise<boolean>;
  /** Keep a one-time enrolment code, for the next sync to spend. */
  enrol(code: string, options?: { afresh?: boolean }): Promise<void>;
  /** Tell whether a sync has spent an enrolment code, and none has found the phone revoked since. */
  enrolled(): Promise<boolean>;
  /** Tell whether the phone is not enrolled, and holds no code to enrol with. */
  needsCode(): Promise<boolean>;

  /** Record that the person likes some categories. Gives the names that the taxonomy lacks or has twice. */
  like(categories: readonly string[], options?: { source?: string; expiresAt?: Moment }): Promise<string[]>;
  /** Record that the person dislikes some categories, and so everything below them. */
  dislike(categories: readonly string[], options?: { source?: string; expiresAt?: Moment }): Promise<string[]>;
  /** Delete the person's likes and dislikes of some categories, from one source or from all. */
  remove(categories: readonly string[], options?: { source?: string }): Promise<void>;
  /** Set one of the person's attributes, or with null forget it. Gives whether the schema has the value. */
  setAttribute(name: string, value: string | null): Promise<boolean>;
  /** Record the interests in a person's download from another service, or in a table of their own. */
  importInterests(path: File, options?: { expiresAt?: Moment }): Promise<Matches>;
  /** Give the person's likes and dislikes that have not expired. */
  interests(): Promise<Interest[]>;
  /** Give the value of each of the person's attributes, by name. */
  attributes(): Promise<Record<string, string>>;
  /** Give the categories and attributes to choose from, or null before the first sync. */
  schema(): Promise<Schema | null>;
  /** Give the schema's bytes as the coordinator published them, for an app to ship as its `firstSchema`. */
  schemaFile(): Promise<Uint8Array>;
  /** Give the categories whose path holds every word of a query, best first. None is sensitive. */
  searchCategories(query: string, limit?: number): Promise<Category[]>;
  /** Give the model's probability that the person likes each category that is not sensitive, by id. */
  scores(): Promise<Record<string, number>>;
  /** Give what the model infers that the person likes, likeliest first. */
  guesses(limit?: number): Promise<Guess[]>;

  /** Record a purchase with all its lines, and add their categories as likes. Gives false if it is not new. */
  recordReceipt(lines: readonly Line[], options: { id: string; at?: Moment }): Promise<boolean>;
  /** Record a purchase of one thing. Gives false if it is not new. */
  recordPurchase(
    categories: readonly string[],
    options: { amountMinor: number; id: string; at?: Moment },
  ): Promise<boolean>;
  /** Record many purchases in one write, such as a customer's earlier ones. Gives how many were stored. */
  recordPurchases(purchases: readonly Purchase[], options?: { since?: Moment }): Promise<number>;
  /** Delete a purchase, as after a refund. Gives false if no purchase has this id. */
  removePurchase(id: string): Promise<boolean>;
  /** Give the purchases that the phone holds, oldest first. */
  purchases(): Promise<Purchase[]>;
  /** Give how many days the phone keeps a purchase: what `app.json` states, unless the person agreed to fewer. */
  historyDays(): Promise<number>;
  /** Record something that the person did which an experiment may have as its goal, such as a visit. */
  recordEvent(name: string, options?: { id?: string; at?: Moment }): Promise<boolean>;
  /** Give the experiments that the person is or was in, oldest first. */
  experiments(): Promise<ExperimentEntry[]>;

  /** Choose the offers that may be shown now, best first. Ask only for as many as will be shown. */
  offers(limit?: number): Promise<Offer[]>;
  /** Give what keeps the list of offers empty whatever the person likes, or null if nothing does. */
  whyNoOffers(): Promise<Obstacle | null>;
  /** Give the running offers that the person has seen and not dismissed. */
  shownOffers(limit?: number): Promise<Offer[]>;
  /** Give the accepted offers, soonest ending first. */
  wallet(): Promise<Offer[]>;
  /** Find one offer by its id, as for a deep link. */
  offer(id: number): Promise<Offer | null>;
  /** Give an offer's picture as a WebP file, from the profile's own file. This uses no network. */
  picture(offer: Offer): Promise<Uint8Array | null>;
  /** Say which languages the person reads, best first, until the profile is closed. They are neither stored nor sent. */
  setLanguages(languages: readonly string[]): Promise<void>;
  /** Count one view of an offer. Gives false if the offer has reached its cap since it was chosen. */
  markShown(offer: Offer): Promise<boolean>;
  /** Record that the person accepted an offer, and put it in the wallet. This opens and sends nothing. */
  accept(offer: Offer): Promise<Acceptance>;
  /** Record that the person dismissed an offer, which is then never shown again. */
  dismiss(offer: Offer): Promise<void>;
  /** Stop showing a sponsor's offers, or lift the block. */
  blockSponsor(sponsor: string, options?: { blocked?: boolean }): Promise<void>;
  /** Stop showing offers about a category or anything below it, or lift the block. */
  blockTopic(category: string, options?: { blocked?: boolean }): Promise<void>;
  /** Give the sponsors and topics that the person has blocked. */
  blocked(): Promise<Blocked>;

  /** Exchange with the coordinator. Never call this because of something that the person did. */
  sync(conditions?: Conditions, options?: { timeoutSeconds?: number; deadline?: Moment }): Promise<SyncResult>;
  /** Tell whether a sync could do something, and the wait that the last one named is over. */
  syncOverdue(): Promise<boolean>;
  /** Sync if one is overdue, or give null. Call this whenever the app is opened, whichever screen opens. */
  syncIfOverdue(
    conditions?: Conditions,
    options?: { timeoutSeconds?: number; deadline?: Moment },
  ): Promise<SyncResult | null>;
  /** Give how far the phone's clock is known to be ahead, or if negative behind. */
  clockErrorSeconds(): Promise<number>;
  /** Ask the coordinator what the person has earned. */
  statement(options?: { timeoutSeconds?: number }): Promise<Statement>;

  /** Give how much of its privacy budget the phone has spent in the last period. */
  privacy(): Promise<Spending>;
  /** Give a JSON document of all that the phone and the coordinator hold about the person. */
  export(options?: { timeoutSeconds?: number }): Promise<string>;
  /** Delete and overwrite the person's data now. Each later sync asks the coordinator too, until it confirms. */
  erase(): Promise<void>;
  /** Tell whether the coordinator has yet to confirm an erasure. */
  erasurePending(): Promise<boolean>;
  /** Tell whether the coordinator was never told of the last erasure, since the phone lost the credential for it. */
  erasureAbandoned(): Promise<boolean>;
}
