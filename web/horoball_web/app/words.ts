/** Every word that the app puts on screen, apart from what sponsors, the operator and the SDK write. */

import { brand } from "./brand.ts";

/** Set another's text into a sentence, so that right-to-left text cannot reorder the words around it. */
const quoted = (text: string) => `\u2068${text}\u2069`;
const counted = (count: number, singular: string, plural: string) =>
  `${count.toLocaleString()} ${count === 1 ? singular : plural}`;
const app = quoted(brand.name);

export const words = {
  close: "Close",
  back: "Back",
  cancel: "Cancel",
  undo: "Undo",
  tryAgain: "Try again",
  loading: "Getting ready…",
  tabs: {
    label: "Main",
    offers: "Offers",
    wallet: "Wallet",
    interests: "Interests",
    earnings: "Earnings",
    privacy: "Privacy",
  },
  welcome: {
    title: "Offers you’ll like. Nobody watching.",
    points: [
      { icon: "tag", title: "Picked on your phone", text: "It finds offers that fit what you like." },
      { icon: "shield", title: "Private by design", text: "Nobody is told what you like, or which offers you see." },
      { icon: "coins", title: "You get a share", text: "Earn when your phone adds to totals that keep you hidden." },
    ],
    start: "Get started",
    returning: "Used this app before?",
    clearedTitle: "Your browser cleared this app’s data",
    cleared:
      "A browser can clear an app’s data when space runs short, or when you clear your history. Interests and saved " +
      "offers were kept only on this phone, so they go too. What you earned is still yours. Ask for a new code to " +
      "join again.",
    erased: "Your data is erased from this phone. We’ll tell our server as soon as it can be reached.",
    abandoned:
      "Your data is erased from this phone, but our server could not be told. Ask us to remove your old membership.",
  },
  consent: {
    title: "You’re in charge",
    lead: "Choose what you’re happy with. You can change your mind at any time.",
    purposes: {
      offers: { title: "Show me offers", text: "Your phone picks them by what you like and buy." },
      training: {
        title: "Help improve offers",
        text: "Earn by adding your interests, details and purchases to blurred totals across many people.",
      },
      measurement: {
        title: "Help count results",
        text: "Earn by adding what you buy, and what you do with offers, to blurred totals.",
      },
    },
    adult: { title: "I’m 18 or older", text: "Offers are only for adults." },
    agree: "Agree and continue",
    chooseOne: "Turn on at least one of the first three to continue.",
    agreedOn: (day: string, version: string) => `Agreed on ${day}, notice ${version}`,
  },
  notice: {
    link: "How your data is used",
    version: `Notice version ${brand.noticeVersion}`,
    parts: [
      {
        title: "What stays on this phone",
        text:
          `Your interests, details and wallet, and your purchases for ${brand.historyDays} days. ` +
          "Every phone gets the same offers, and picks its own.",
      },
      {
        title: "What leaves it",
        text:
          "If you choose to help, your phone sends scrambled pieces to two servers. Neither can read them alone. " +
          "They are opened only as a total across many people, blurred with random noise.",
      },
      {
        title: "What we can see",
        text:
          "That you joined, the choices that you turned on, your network address, when your phone connects, and " +
          "what you have earned.",
      },
      {
        title: "What a sponsor can see",
        text: "Only blurred totals, unless you open its link or use its code. We remind you of that first.",
      },
      {
        title: "Your rights",
        text: "Under Privacy you can turn anything off, download your data, or erase it, at any time.",
      },
    ],
    full: "Read the full privacy notice",
  },
  join: {
    title: "Enter your code",
    lead: `Paste the code or the link from your invitation to ${app}. Each code works once.`,
    code: "Invitation code",
    join: "Join",
    joining: "Setting things up…",
    waitingTitle: "Can’t finish joining yet",
    waiting: "Your code is saved, and the app will keep trying.",
    otherCode: "Use another code",
    startOver: "Start over",
    refused: "That code didn’t work. It may have been used, or be too old. Ask for a new one.",
    already: "You’ve already joined on this phone, so the link’s code was not used.",
  },
  picker: {
    title: "What do you like?",
    lead: "Pick a few. They stay on this phone.",
    done: "Show my offers",
    skip: "Skip for now",
  },
  offers: {
    title: "For you",
    lead: "Picked on this phone, and nowhere else",
    sponsored: "Sponsored",
    until: (day: string) => `Until ${day}`,
    save: "Save offer",
    dismiss: "No thanks",
    dismissed: "You won’t see that offer again.",
    options: (title: string) => `More about ${quoted(title)}`,
    more: "Show more",
    earlier: (count: number) => `Seen earlier (${count})`,
    earlierText: "Go back to offers that are still running",
    why: "Why you see this",
    whyNote: "Your phone worked this out by itself. The sponsor was not told.",
    blockSponsor: (sponsor: string) => `Hide offers from ${quoted(sponsor)}`,
    blockTopic: (topic: string) => `Hide offers about ${quoted(topic)}`,
    blocked: "Hidden from now on.",
    gone: "That offer is no longer available.",
    addInterests: "Add interests",
    openPrivacy: "Open Privacy",
    empty: {
      none: { title: "You’re all caught up", text: "Add more of what you like, and more offers may find you." },
      "no consent": { title: "Offers are turned off", text: "You can turn them on under Privacy." },
      "not adult": { title: "Offers are for adults", text: "If you’re 18 or older, say so under Privacy." },
      "not synced": { title: "Offers are on their way", text: "They’ll appear once the app has been online." },
      "wrong clock": { title: "Check your phone’s clock", text: "Set the date and time to automatic to see offers." },
      "catalog expired": {
        title: "Waiting for fresh offers",
        text: "They’ll appear once the app has been online. Your wallet still works.",
      },
    },
  },
  wallet: {
    lead: "Your saved offers, ready offline too",
    emptyTitle: "Nothing saved yet",
    empty: "Save an offer, and it waits here until you want it.",
    seeOffers: "See offers",
    use: "Use",
    saved: "In your wallet",
    before: "Before you use it",
    reveal: "Use it now",
    later: "Keep for later",
    code: "Your code",
    copy: "Copy code",
    copied: "Code copied.",
    open: (site: string) => `Open ${quoted(site)}`,
    noCode: "This offer needs no code. Just show this screen.",
    remove: "Remove from wallet",
    removed: "Removed from your wallet.",
  },
  purchases: {
    title: "Purchases",
    add: "Add a purchase",
    addText: "It helps your phone pick offers.",
    what: "What did you buy?",
    change: "Change",
    price: `Price in ${brand.currency}`,
    badPrice: `Enter a price such as ${(12.5).toFixed(brand.decimals)}.`,
    save: "Save purchase",
    saved: "Purchase saved.",
    andMore: (first: string, more: number) => `${first} and ${more} more`,
    remove: "Remove",
    removed: "Purchase removed.",
    showMore: "Show earlier purchases",
    kept: (days: number) => `This phone keeps purchases for ${days} days.`,
  },
  interests: {
    lead: "Only this phone knows them",
    search: "Search interests",
    noMatch: (query: string) => `Nothing matches “${quoted(query)}”. Try a broader word.`,
    yours: "You like",
    none: "Nothing yet. Search, or browse below.",
    dislikes: "Not for you",
    showAll: (count: number) => `Show all ${count.toLocaleString()}`,
    guesses: "You might like",
    browse: "Browse",
    everything: (name: string) => `All of ${quoted(name)}`,
    like: (name: string) => `Like ${quoted(name)}`,
    dislike: (name: string) => `Not for me: ${quoted(name)}`,
    remove: (name: string) => `Remove ${quoted(name)}`,
    unused: "not used",
    about: "About you",
    aboutNote: "Optional. Some offers are only for certain people.",
    notSaid: "Not said",
    more: "Bring your interests",
    waitingTitle: "Nothing to choose from yet",
    waiting: "Interests appear once the app has been online.",
  },
  imports: {
    title: "Import from a file",
    text: "Facebook, Instagram, X, LinkedIn, Spotify or your own list",
    lead:
      "Ask Facebook, Instagram, X, LinkedIn or Spotify for a copy of your data, in JSON if there is a choice, and " +
      "pick that file. A list of your own works too, with one interest on each line.",
    private: "The file is read on this phone, and is never uploaded.",
    choose: "Choose a file",
    reading: "Reading your file…",
    added: (count: number) => `${counted(count, "interest", "interests")} added`,
    which: (name: string) => `Which “${quoted(name)}” do you mean?`,
    unknown: (count: number) => `${counted(count, "entry", "entries")} not recognised`,
    notes: "What was skipped",
    failed: "That file couldn’t be read",
    done: "Done",
  },
  earnings: {
    lead: "Your share for helping",
    total: "Earned so far",
    helped: (count: number) => `Your phone has helped ${counted(count, "time", "times")}`,
    notYet: "It grows each time your phone helps",
    sources: "Where it came from",
    credits: "For helping improve offers",
    share: "Your share of what sponsors paid",
    payments: "Payments",
    owed: "Waiting for the next payout",
    inPayout: "On its way to you",
    paid: "Paid",
    note: "Your part depends on how often your phone helps, and never on what you like.",
    notHelping: "Turn on a way to help under Privacy, and you’ll start earning.",
    failedTitle: "Can’t check your earnings",
  },
  privacy: {
    lead: "Your data, your rules",
    allowance: "Privacy allowance",
    left: (percent: number) => `${percent}% left`,
    allowanceText: "Helping uses a little of it. Your phone enforces the limit, and nobody else can raise it.",
    renews: (day: string) => `It starts to refill on ${day}.`,
    choices: "Your choices",
    stopAll: "Turn everything off",
    stopped: "Everything is off. Your data and earnings are kept.",
    settings: "Settings",
    hidden: "Hidden sponsors and topics",
    nothingHidden: "Nothing is hidden. Use the menu on any offer to hide its sponsor or its topic.",
    sponsor: "Sponsor",
    topic: "Topic",
    unhide: "Unhide",
    mobileData: { title: "Use mobile data", text: "Otherwise bigger jobs wait for Wi-Fi, and you may earn less." },
    keep: "Protect this app’s data",
    keepText: "Ask your browser to keep it",
    kept: "Your browser will keep this app’s data, unless you clear it yourself.",
    notKept: "Your browser said no. Adding the app to your home screen often helps.",
    data: "Your data",
    export: "Download my data",
    exportText: "All that this phone and our server hold",
    exportFile: "my-data.json",
    exported: "Your data is downloaded.",
    exportedPart: "Downloaded what this phone holds. Our server couldn’t be asked for its part.",
    erase: "Erase my data",
    eraseTitle: "Erase everything?",
    eraseText:
      "This deletes your interests, wallet, purchases and choices, and tells our server to forget this phone. It " +
      "can’t be undone, and joining again needs a new code. What you’ve earned is still owed to you.",
    eraseConfirm: "Erase everything",
    erased: "Your data is erased.",
  },
  alerts: {
    update: "A new version of the app is ready.",
    updateNow: "Update",
    upgradeNeeded: "This version of the app is out of date, so some things are paused until it updates.",
    offline: "No connection. Your offers and wallet still work.",
    clock: "Your phone’s clock is wrong. Set the date and time to automatic.",
    needsCode: "This phone is no longer signed up. A new code brings fresh offers.",
    enterCode: "Enter code",
    newNotice: "Our privacy notice has changed.",
    review: "Review",
    keepChoices: "Keep my choices",
  },
  stopped: {
    elsewhereTitle: "Open in another tab",
    elsewhere: `${app} works in one tab at a time, which keeps your data safe.`,
    useHere: "Use it here",
    title: "The app can’t start",
  },
} as const;

const NO_CONNECTION = "We can’t reach our server. Check your connection.";
const NO_MEMBERSHIP = "This phone isn’t signed up. You need a new code.";

/** The words for each reason of the SDK and its host that a person can meet. */
const PROBLEMS: Record<string, string> = {
  DISK_FULL: "Your phone is out of space, so that wasn’t saved. Nothing was lost. Free some space and try again.",
  STORAGE_FAILED: "The app couldn’t use this phone’s storage. Close it and open it again.",
  CORRUPT_DATABASE: "The app’s data is damaged. Clear this site’s data in your browser, then join with a new code.",
  NEWER_DATABASE: "Your data was saved by a newer version of the app. Go online to update it.",
  WRONG_DEPLOYMENT: "The data here belongs to another service. Clear this site’s data in your browser to start again.",
  UNSUPPORTED_BROWSER: "It needs an up-to-date browser and a secure (https) address, outside private browsing.",
  LOAD_FAILED: "Part of the app didn’t download. Check your connection.",
  UNREACHABLE: NO_CONNECTION,
  DEADLINE_EXCEEDED: NO_CONNECTION,
  NO_CONSENT: "Turn on one of your choices under Privacy first.",
  NOT_ADULT: "Offers are only for adults.",
  NOT_SYNCED: "The app needs to go online once before it can do that.",
  NOT_ENROLLED: NO_MEMBERSHIP,
  UNKNOWN_CREDENTIAL: NO_MEMBERSHIP,
  BAD_CODE: "That doesn’t look like a code. Check that you copied all of it.",
  ALREADY_ENROLLED: words.join.already,
  BAD_AMOUNT: "That price is too large.",
  OFFER_ENDED: "That offer has ended.",
  OFFER_TAKEN_DOWN: words.offers.gone,
};

/** Put any error into plain words. The SDK's own messages are for developers. */
export function explain(error: unknown): string {
  const reason = (error as { reason?: string } | null)?.reason ?? "";
  return PROBLEMS[reason] ?? "Something went wrong. Please try again.";
}
