/** The page's address. Its fragment names the screen, or brings a code to join with. No server sees a fragment. */

import { useEffect, useState } from "preact/hooks";
import { linkCodeMark } from "./device.ts";

/** Give the code in a link, or the text itself if it is no such link. */
export function codeIn(text: string): string {
  const fragment = text.slice(text.indexOf("#") + 1);
  return (new URLSearchParams(fragment).get("code") ?? text).trim();
}

/** Move a link's code out of the address, and so out of bookmarks and whatever the person shares. */
export function takeCodeFromAddress(): void {
  if (location.hash.startsWith("#code=")) {
    linkCodeMark.set(codeIn(location.hash));
    history.replaceState(null, "", location.pathname + location.search);
  }
}

/** Give the parts of the fragment, such as ["interests", "7"] for "#interests/7", and follow its changes. */
export function useRoute(): string[] {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => {
    const follow = () => {
      setRoute(readRoute());
      scrollTo(0, 0);
    };
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function linkTo(...parts: string[]): string {
  return `#${parts.map(encodeURIComponent).join("/")}`;
}

function readRoute(): string[] {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}
