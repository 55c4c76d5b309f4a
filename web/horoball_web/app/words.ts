/** Every word that the app puts on screen, apart from what sponsors, the operator and the SDK write. */

import { brand } from "./brand.ts";
import { _, locale, ngettext } from "./language.ts";

/** Set another's text into a sentence, so that right-to-left text cannot reorder the words around it. */
const quoted = (text: string) => `\u2068${text}\u2069`;
const app = quoted(brand.name);

export const words = {
  close: _("Close"),
  back: _("Back"),
  cancel: _("Cancel"),
  undo: _("Undo"),
  tryAgain: _("Try again"),
  loading: _("Getting ready…"),
  tabs: {
    label: _("Main"),
    offers: _("Offers"),
    wallet: _("Wallet"),
    interests: _("Interests"),
    earnings: _("Earnings"),
    privacy: _("Privacy"),
  },
  welcome: {
    title: _("Offers you’ll like. Nobody watching."),
    points: [
      { icon: "tag", title: _("Picked on your phone"), text: _("It finds offers that fit what you like.") },
      {
        icon: "shield",
        title: _("Private by design"),
        text: _("Nobody is told what you like, or which offers you see."),
      },
      {
        icon: "coins",
        title: _("You get a share"),
        text: _("Earn when your phone adds to totals that keep you hidden."),
      },
    ],
    start: _("Get started"),
    returning: _("Used this app before?"),
    homeScreenTitle: _("Add this app to your home screen first"),
    homeScreen: _(
      "Open it there, and paste your link or code to join. If you join here, your browser can clear your data after " +
        "a week away, and can’t move it to the home screen.",
    ),
    clearedTitle: _("Your browser cleared this app’s data"),
    cleared: _(
      "A browser can clear an app’s data when space runs short, or when you clear your history. Interests and saved " +
        "offers were kept only on this phone, so they go too. What you earned is still yours. Ask for a new code to " +
        "join again.",
    ),
    erased: _("Your data is erased from this phone. We’ll tell our server as soon as it can be reached."),
    abandoned: _(
      "Your data is erased from this phone, but our server could not be told. Ask us to remove your old membership.",
    ),
  },
  consent: {
    title: _("You’re in charge"),
    lead: _("Choose what you’re happy with. You can change your mind at any time."),
    purposes: {
      offers: { title: _("Show me offers"), text: _("Your phone picks them by what you like and buy.") },
      training: {
        title: _("Help improve offers"),
        text: _("Earn by adding your interests, details and purchases to blurred totals across many people."),
      },
      measurement: {
        title: _("Help count results"),
        text: _("Earn by adding what you buy, and what you do with offers, to blurred totals."),
      },
    },
    adult: { title: _("I’m 18 or older"), text: _("Offers are only for adults.") },
    agree: _("Agree and continue"),
    chooseOne: _("Turn on at least one of the first three to continue."),
    agreedOn: (day: string, version: string) => _("Agreed on {day}, notice {version}", { day, version }),
  },
  notice: {
    link: _("How your data is used"),
    version: _("Notice version {version}", { version: brand.noticeVersion }),
    parts: [
      {
        title: _("What stays on this phone"),
        text: ngettext(
          "Your interests, details and wallet, and your purchases for {count} day. " +
            "Every phone gets the same offers, and picks its own.",
          "Your interests, details and wallet, and your purchases for {count} days. " +
            "Every phone gets the same offers, and picks its own.",
          brand.historyDays,
        ),
      },
      {
        title: _("What leaves it"),
        text: _(
          "If you choose to help, your phone sends scrambled pieces to two servers. Neither can read them alone. " +
            "They are opened only as a total across many people, blurred with random noise.",
        ),
      },
      {
        title: _("What we can see"),
        text: _(
          "That you joined, the choices that you turned on, your network address, when your phone connects, and " +
            "what you have earned.",
        ),
      },
      {
        title: _("What a sponsor can see"),
        text: _("Only blurred totals, unless you open its link or use its code. We remind you of that first."),
      },
      {
        title: _("Your rights"),
        text: _("Under Privacy you can turn anything off, download your data, or erase it, at any time."),
      },
    ],
    full: _("Read the full privacy notice"),
  },
  join: {
    title: _("Enter your code"),
    lead: _("Paste the code or the link from your invitation to {app}. Each code works once.", { app }),
    code: _("Invitation code"),
    join: _("Join"),
    joining: _("Setting things up…"),
    waitingTitle: _("Can’t finish joining yet"),
    waiting: _("Your code is saved, and the app will keep trying."),
    otherCode: _("Use another code"),
    startOver: _("Start over"),
    refused: _("That code didn’t work. It may have been used, or be too old. Ask for a new one."),
    already: _("You’ve already joined on this phone, so the link’s code was not used."),
  },
  picker: {
    title: _("What do you like?"),
    lead: _("Pick a few. They stay on this phone."),
    done: _("Show my offers"),
    skip: _("Skip for now"),
  },
  offers: {
    title: _("For you"),
    lead: _("Picked on this phone, and nowhere else"),
    sponsored: _("Sponsored"),
    until: (day: string) => _("Until {day}", { day }),
    save: _("Save offer"),
    dismiss: _("No thanks"),
    dismissed: _("You won’t see that offer again."),
    options: (title: string) => _("More about {title}", { title: quoted(title) }),
    more: _("Show more"),
    earlier: (count: number) => _("Seen earlier ({count})", { count: count.toLocaleString(locale) }),
    earlierText: _("Go back to offers that are still running"),
    why: _("Why you see this"),
    whyNote: _("Your phone worked this out by itself. The sponsor was not told."),
    blockSponsor: (sponsor: string) => _("Hide offers from {sponsor}", { sponsor: quoted(sponsor) }),
    blockTopic: (topic: string) => _("Hide offers about {topic}", { topic: quoted(topic) }),
    blocked: _("Hidden from now on."),
    gone: _("That offer is no longer available."),
    addInterests: _("Add interests"),
    openPrivacy: _("Open Privacy"),
    empty: {
      none: { title: _("You’re all caught up"), text: _("Add more of what you like, and more offers may find you.") },
      "no consent": { title: _("Offers are turned off"), text: _("You can turn them on under Privacy.") },
      "not adult": { title: _("Offers are for adults"), text: _("If you’re 18 or older, say so under Privacy.") },
      "not synced": { title: _("Offers are on their way"), text: _("They’ll appear once the app has been online.") },
      "wrong clock": {
        title: _("Check your phone’s clock"),
        text: _("Set the date and time to automatic to see offers."),
      },
      "catalog expired": {
        title: _("Waiting for fresh offers"),
        text: _("They’ll appear once the app has been online. Your wallet still works."),
      },
    },
  },
  wallet: {
    lead: _("Your saved offers, ready offline too"),
    emptyTitle: _("Nothing saved yet"),
    empty: _("Save an offer, and it waits here until you want it."),
    seeOffers: _("See offers"),
    use: _("Use"),
    saved: _("In your wallet"),
    before: _("Before you use it"),
    reveal: _("Use it now"),
    later: _("Keep for later"),
    code: _("Your code"),
    copy: _("Copy code"),
    copied: _("Code copied."),
    open: (site: string) => _("Open {site}", { site: quoted(site) }),
    noCode: _("This offer needs no code. Just show this screen."),
    remove: _("Remove from wallet"),
    removed: _("Removed from your wallet."),
  },
  purchases: {
    title: _("Purchases"),
    add: _("Add a purchase"),
    addText: _("It helps your phone pick offers."),
    what: _("What did you buy?"),
    change: _("Change"),
    price: _("Price in {currency}", { currency: brand.currency }),
    badPrice: _("Enter a price such as {price}.", { price: (12.5).toFixed(brand.decimals) }),
    save: _("Save purchase"),
    saved: _("Purchase saved."),
    andMore: (first: string, more: number) =>
      ngettext("{first} and {count} more", "{first} and {count} more", more, { first }),
    remove: _("Remove"),
    removed: _("Purchase removed."),
    showMore: _("Show earlier purchases"),
    kept: (days: number) =>
      ngettext("This phone keeps purchases for {count} day.", "This phone keeps purchases for {count} days.", days),
  },
  interests: {
    lead: _("Only this phone knows them"),
    search: _("Search interests"),
    noMatch: (query: string) => _("Nothing matches “{query}”. Try a broader word.", { query: quoted(query) }),
    yours: _("You like"),
    none: _("Nothing yet. Search, or browse below."),
    dislikes: _("Not for you"),
    showAll: (count: number) => _("Show all {count}", { count: count.toLocaleString(locale) }),
    guesses: _("You might like"),
    browse: _("Browse"),
    everything: (name: string) => _("All of {name}", { name: quoted(name) }),
    like: (name: string) => _("Like {name}", { name: quoted(name) }),
    dislike: (name: string) => _("Not for me: {name}", { name: quoted(name) }),
    remove: (name: string) => _("Remove {name}", { name: quoted(name) }),
    unused: _("not used"),
    about: _("About you"),
    aboutNote: _("Optional. Some offers are only for certain people."),
    notSaid: _("Not said"),
    more: _("Bring your interests"),
    waitingTitle: _("Nothing to choose from yet"),
    waiting: _("Interests appear once the app has been online."),
  },
  imports: {
    title: _("Import from a file"),
    text: _("Facebook, Instagram, X, LinkedIn, Spotify or your own list"),
    lead: _(
      "Ask Facebook, Instagram, X, LinkedIn or Spotify for a copy of your data, in JSON if there is a choice, and " +
        "pick that file. A list of your own works too, with one interest on each line.",
    ),
    private: _("The file is read on this phone, and is never uploaded."),
    choose: _("Choose a file"),
    reading: _("Reading your file…"),
    added: (count: number) => ngettext("{count} interest added", "{count} interests added", count),
    which: (name: string) => _("Which “{name}” do you mean?", { name: quoted(name) }),
    unknown: (count: number) => ngettext("{count} entry not recognised", "{count} entries not recognised", count),
    notes: _("What was skipped"),
    failed: _("That file couldn’t be read"),
    done: _("Done"),
  },
  earnings: {
    lead: _("Your share for helping"),
    total: _("Earned so far"),
    helped: (count: number) =>
      ngettext("Your phone has helped {count} time", "Your phone has helped {count} times", count),
    notYet: _("It grows each time your phone helps"),
    sources: _("Where it came from"),
    credits: _("For helping improve offers"),
    share: _("Your share of what sponsors paid"),
    payments: _("Payments"),
    owed: _("Waiting for the next payout"),
    inPayout: _("On its way to you"),
    paid: _("Paid"),
    note: _("Your part depends on how often your phone helps, and never on what you like."),
    notHelping: _("Turn on a way to help under Privacy, and you’ll start earning."),
    failedTitle: _("Can’t check your earnings"),
  },
  privacy: {
    lead: _("Your data, your rules"),
    allowance: _("Privacy allowance"),
    left: (percent: number) =>
      _("{share} left", { share: (percent / 100).toLocaleString(locale, { style: "percent" }) }),
    allowanceText: _("Helping uses a little of it. Your phone enforces the limit, and nobody else can raise it."),
    renews: (day: string) => _("It starts to refill on {day}.", { day }),
    choices: _("Your choices"),
    stopAll: _("Turn everything off"),
    stopped: _("Everything is off. Your data and earnings are kept."),
    settings: _("Settings"),
    hidden: _("Hidden sponsors and topics"),
    nothingHidden: _("Nothing is hidden. Use the menu on any offer to hide its sponsor or its topic."),
    sponsor: _("Sponsor"),
    topic: _("Topic"),
    unhide: _("Unhide"),
    mobileData: _("Use mobile data"),
    mobileDataText: _("Otherwise bigger jobs wait for Wi-Fi, and you may earn less."),
    anyNetworkText: _(
      "This browser can’t tell Wi-Fi from mobile data. Turn this off to skip pictures and bigger jobs, and you may " +
        "earn less.",
    ),
    keep: _("Protect this app’s data"),
    keepText: _("Ask your browser to keep it"),
    kept: _("Your browser will keep this app’s data, unless you clear it yourself."),
    notKept: _("Your browser said no. Adding the app to your home screen often helps."),
    notKeptOnApple: _("Your browser said no. Open the app every week, so that it keeps your data."),
    data: _("Your data"),
    export: _("Download my data"),
    exportText: _("All that this phone and our server hold"),
    exportFile: "my-data.json",
    exported: _("Your data is downloaded."),
    exportedPart: _("Downloaded what this phone holds. Our server couldn’t be asked for its part."),
    erase: _("Erase my data"),
    eraseTitle: _("Erase everything?"),
    eraseText: _(
      "This deletes your interests, wallet, purchases and choices, and tells our server to forget this phone. It " +
        "can’t be undone, and joining again needs a new code. What you’ve earned is still owed to you.",
    ),
    eraseConfirm: _("Erase everything"),
    erased: _("Your data is erased."),
  },
  alerts: {
    update: _("A new version of the app is ready."),
    updateNow: _("Update"),
    upgradeNeeded: _("This version of the app is out of date, so some things are paused until it updates."),
    offline: _("No connection. Your offers and wallet still work."),
    clock: _("Your phone’s clock is wrong. Set the date and time to automatic."),
    needsCode: _("This phone is no longer signed up. A new code brings fresh offers."),
    enterCode: _("Enter code"),
    newNotice: _("Our privacy notice has changed."),
    review: _("Review"),
    keepChoices: _("Keep my choices"),
  },
  stopped: {
    elsewhereTitle: _("Open in another tab"),
    elsewhere: _("{app} works in one tab at a time, which keeps your data safe.", { app }),
    useHere: _("Use it here"),
    closeOther: _("If that doesn’t work, close the other tab."),
    title: _("The app can’t start"),
  },
} as const;

const NO_CONNECTION = _("We can’t reach our server. Check your connection.");
const NO_MEMBERSHIP = _("This phone isn’t signed up. You need a new code.");

/** The words for each reason of the SDK and its host that a person can meet. */
const PROBLEMS: Record<string, string> = {
  DISK_FULL: _("Your phone is out of space, so that wasn’t saved. Nothing was lost. Free some space and try again."),
  STORAGE_FAILED: _("The app couldn’t use this phone’s storage. Close it and open it again."),
  CORRUPT_DATABASE: _("The app’s data is damaged. Clear this site’s data in your browser, then join with a new code."),
  NEWER_DATABASE: _("Your data was saved by a newer version of the app. Go online to update it."),
  WRONG_DEPLOYMENT: _(
    "The data here belongs to another service. Clear this site’s data in your browser to start again.",
  ),
  UNSUPPORTED_BROWSER: _("It needs an up-to-date browser and a secure (https) address, outside private browsing."),
  LOAD_FAILED: _("Part of the app didn’t download. Check your connection."),
  UNREACHABLE: NO_CONNECTION,
  DEADLINE_EXCEEDED: NO_CONNECTION,
  NO_CONSENT: _("Turn on one of your choices under Privacy first."),
  NOT_ADULT: _("Offers are only for adults."),
  NOT_SYNCED: _("The app needs to go online once before it can do that."),
  NOT_ENROLLED: NO_MEMBERSHIP,
  UNKNOWN_CREDENTIAL: NO_MEMBERSHIP,
  BAD_CODE: _("That doesn’t look like a code. Check that you copied all of it."),
  ALREADY_ENROLLED: words.join.already,
  BAD_AMOUNT: _("That price is too large."),
  OFFER_ENDED: _("That offer has ended."),
  OFFER_TAKEN_DOWN: words.offers.gone,
};

/** Put any error into plain words. The SDK's own messages are for developers. */
export function explain(error: unknown): string {
  const reason = (error as { reason?: string } | null)?.reason ?? "";
  return PROBLEMS[reason] ?? _("Something went wrong. Please try again.");
}
