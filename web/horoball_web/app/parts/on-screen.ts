import type { RefObject } from "preact";
import { useEffect } from "preact/hooks";

const LOOKING_MILLISECONDS = 250;
/** An element is seen once it has been on screen at this many looks in a row, which span a second. */
const LOOKS = 5;

/** Call `onSeen` once, when an element has really been on screen for a second. With null, do not watch. */
export function useSeen(element: RefObject<HTMLElement | null>, onSeen: (() => void) | null): void {
  const isWatching = onSeen !== null;
  useEffect(() => {
    if (!onSeen) {
      return;
    }
    let looks = 0;
    const timer = setInterval(() => {
      looks = element.current && isOnScreen(element.current) ? looks + 1 : 0;
      if (looks === LOOKS) {
        clearInterval(timer);
        onSeen();
      }
    }, LOOKING_MILLISECONDS);
    return () => clearInterval(timer);
  }, [element, isWatching]);
}

/**
 * Tell whether the page is in front, and the middle of an element is on screen with nothing over it.
 *
 * An IntersectionObserver would not notice the tab bar, a sheet or a hidden tab.
 */
function isOnScreen(element: HTMLElement): boolean {
  const box = element.getBoundingClientRect();
  const inFront = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
  return !document.hidden && element.contains(inFront);
}
