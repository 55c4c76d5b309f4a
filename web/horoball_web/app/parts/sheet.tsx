import type { ComponentChildren } from "preact";
import { useContext, useId, useLayoutEffect, useRef } from "preact/hooks";
import { SessionContext } from "../session.ts";
import { words } from "../words.ts";
import { IconButton } from "./controls.tsx";
import { ToastBar } from "./toast.tsx";

/** A panel that rises from the foot of the screen. Escape, the back gesture and a tap outside all close it. */
export function Sheet(props: { title: string; onClose: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const session = useContext(SessionContext);
  const close = () => dialog.current?.close();
  useLayoutEffect(() => {
    session?.say(null); // A message about the screen behind would be taken for one about the sheet.
    dialog.current?.showModal();
  }, []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the click is on the backdrop, and a dialog handles Escape itself.
    <dialog
      ref={dialog}
      class="sheet"
      aria-labelledby={titleId}
      onClose={props.onClose}
      onClick={(event) => event.target === dialog.current && close()}
    >
      <header>
        <h2 id={titleId} dir="auto" tabIndex={-1} autofocus>
          {props.title}
        </h2>
        <IconButton icon="close" label={words.close} onClick={close} />
      </header>
      <div class="stack">{props.children}</div>
      {session && <ToastBar />}
    </dialog>
  );
}
