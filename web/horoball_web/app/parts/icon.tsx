/** The app's icons, each one stroked path on a square of 24. */

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const TRAY = "M4.5 15.5v2.5a2 2 0 0 0 2 2h11a2 2 0 0 0 2-2v-2.5";

const PATHS = {
  tag: "M3.5 5.5a2 2 0 0 1 2-2h6l8.6 8.6a2 2 0 0 1 0 2.8l-5.2 5.2a2 2 0 0 1-2.8 0L3.5 11.5zM8.2 8.2h.1",
  wallet:
    "M17 8V6a2 2 0 0 0-2-2H6a2.5 2.5 0 0 0-2.5 2.5v11A2.5 2.5 0 0 0 6 20h12.5a2 2 0 0 0 2-2v-8a2 2 0 0 0-2-2H4M16 14h.5",
  heart: "M12 20C6.5 16.3 3.2 13 3.2 9.2A4.6 4.6 0 0 1 12 7.3a4.6 4.6 0 0 1 8.8 1.9c0 3.8-3.3 7.1-8.8 10.8z",
  coins: "M5 7a7 3 0 1 0 14 0A7 3 0 1 0 5 7v10a7 3 0 0 0 14 0V7M5 12a7 3 0 0 0 14 0",
  shield: "M12 3l7.5 2.8v5.7c0 4.5-3 7.8-7.5 9.5-4.5-1.7-7.5-5-7.5-9.5V5.8zM9 12l2.2 2.2L15.2 10",
  spark: "M12 3.5c.8 5 3.5 7.7 8.5 8.5-5 .8-7.7 3.5-8.5 8.5-.8-5-3.5-7.7-8.5-8.5 5-.8 7.7-3.5 8.5-8.5z",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.3 15.3L20 20",
  more: "M5 11.5a.5.5 0 1 0 .01 0M12 11.5a.5.5 0 1 0 .01 0M19 11.5a.5.5 0 1 0 .01 0",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  check: "M5 12.5l4.5 4.5L19 7.5",
  plus: "M12 5.5v13M5.5 12h13",
  next: "M9.5 6l6 6-6 6",
  back: "M14.5 6l-6 6 6 6",
  ban: `${RING}M5.8 5.8l12.4 12.4`,
  info: `${RING}M12 11v5.5M12 7.7v.1`,
  bag: "M5.5 8h13l1 12h-15zM9 11V7a3 3 0 0 1 6 0v4",
  upload: `${TRAY}M12 15V4.5M8 8l4-4 4 4`,
  download: `${TRAY}M12 4v10.5M8 11l4 4 4-4`,
  bin: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13M10.3 11v5M13.7 11v5",
  lock: "M5.5 10.5h13V20h-13zM8.5 10.5V7.5a3.5 3.5 0 0 1 7 0v3M12 14.5v1.5",
  out: "M10 6H5v13h13v-5M14 4.5h5.5V10M19 5l-8 8",
  tabs: "M4 9h11v11H4zM9 9V4h11v11h-5",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
