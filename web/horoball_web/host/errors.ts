/** The one error that the host throws. */

import type { Problem } from "./types.ts";

/** A refusal by the SDK or its host, with a stable `reason` for programs and a message for people. */
export class HoroballError extends Error implements Problem {
  override readonly name = "HoroballError";
  readonly kind: string;
  readonly reason: string;
  readonly field: string;
  readonly retrySeconds: number;

  constructor(problem: Problem) {
    super(problem.message);
    this.kind = problem.kind;
    this.reason = problem.reason;
    this.field = problem.field;
    this.retrySeconds = problem.retrySeconds;
  }
}

const HOST_PROBLEMS = {
  ANOTHER_TAB: ["BusyError", "The profile is open in another tab or window."],
  TAKEN_OVER: ["RefusedError", "Another tab or window has taken the profile over."],
  INTERRUPTED: ["UnavailableError", "The call was cut off by a withdrawal, an erasure, a closing or a frozen page."],
  BAD_ARGUMENT: ["InvalidError", "An argument is not plain data."],
  CLOSED: ["RefusedError", "The profile is closed."],
  UNSUPPORTED_BROWSER: ["RefusedError", "The SDK needs HTTPS, a current browser, and a window that is not private."],
  DISK_FULL: ["DiskFullError", "There is no room to store the profile."],
  STORAGE_FAILED: ["StorageError", "The profile's file cannot be used."],
  LOAD_FAILED: ["UnavailableError", "The SDK's files could not be loaded."],
  HOST_FAILED: ["HoroballError", "The SDK stopped unexpectedly."],
} as const;

/** Describe trouble that the host itself meets, outside the SDK. */
export function hostProblem(reason: keyof typeof HOST_PROBLEMS, cause?: unknown): Problem {
  const [kind, sentence] = HOST_PROBLEMS[reason];
  const message = cause === undefined ? sentence : `${sentence} ${String(cause)}`;
  return { kind, reason, message, field: "", retrySeconds: 0 };
}
