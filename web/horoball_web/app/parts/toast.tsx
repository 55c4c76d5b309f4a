import { useEffect } from "preact/hooks";
import { useSession } from "../session.ts";
import { words } from "../words.ts";

const SHOWN_MILLISECONDS = 6000;

/** The session's passing message. A sheet covers the page, so each sheet holds a bar of its own. */
export function ToastBar() {
  const { toast, say, act } = useSession();
  const undo = toast?.undo;
  useEffect(() => {
    const timer = toast ? setTimeout(() => say(null), SHOWN_MILLISECONDS) : undefined;
    return () => clearTimeout(timer);
  }, [toast, say]);
  return (
    <div class="toasts" role="status">
      {toast && (
        <div class="toast">
          <span>{toast.text}</span>
          {undo && (
            <button type="button" onClick={() => act(undo).then((isUndone) => isUndone && say(null))}>
              {words.undo}
            </button>
          )}
        </div>
      )}
    </div>
  );
}
