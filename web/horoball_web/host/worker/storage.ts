/**
 * A profile's SQLite file and its journal, in the origin's private file system.
 *
 * Opening a file there is asynchronous, and SQLite is not. So both files are opened once, and appear to Python as two
 * files that always exist. SQLite takes an empty journal for none. A sync access handle is exclusive, so two workers
 * never hold one file, whatever happens to the Web Lock.
 */

import { HoroballError, hostProblem } from "../errors.ts";

const FOLDER = "horoball";
const DATABASE = "/profile/profile.db";
/** How long a worker that has just been ended may take to let go of the files. */
const RELEASE_MILLISECONDS = 15_000;
const RETRY_MILLISECONDS = 50;
/** What the browser's errors mean. A file that another worker holds is an invalid state to Safari alone. */
const REASONS: Partial<Record<string, "ANOTHER_TAB" | "DISK_FULL" | "UNSUPPORTED_BROWSER">> = {
  NoModificationAllowedError: "ANOTHER_TAB",
  InvalidStateError: "ANOTHER_TAB",
  QuotaExceededError: "DISK_FULL",
  NotSupportedError: "UNSUPPORTED_BROWSER",
};
/** Emscripten's numbers for errors. */
const EIO = 29;
const ENOENT = 44;
const ENOSPC = 51;
const SEEK_CUR = 1;
const SEEK_END = 2;

/** The parts of Emscripten's file system that this module uses. */
export interface FileSystem {
  ErrnoError: new (errno: number) => Error;
  filesystems: { WORKERFS: object };
  mount(kind: object, options: object, folder: string): void;
  mkdirTree(path: string): void;
  writeFile(path: string, content: string): void;
  lookupPath(path: string): { node: FileNode };
}

interface FileNode {
  contents: Record<string, FileNode>;
  node_ops: {
    getattr(node: FileNode): object;
    setattr(node: FileNode, changes: { size?: number }): void;
    lookup?(parent: FileNode, name: string): FileNode;
    unlink?(parent: FileNode, name: string): void;
  };
  stream_ops: { read(...given: unknown[]): number; [operation: string]: unknown };
}

export interface ProfileFiles {
  readonly database: FileSystemSyncAccessHandle;
  readonly journal: FileSystemSyncAccessHandle;
}

/** Open a profile's two files for this worker alone, creating them if need be. */
export async function openFiles(name: string): Promise<ProfileFiles> {
  // Each browser has its own error for a private window.
  const root = await navigator.storage.getDirectory().catch((error) => {
    throw new HoroballError(hostProblem("UNSUPPORTED_BROWSER", error));
  });
  try {
    const folder = await root.getDirectoryHandle(FOLDER, { create: true });
    const fileName = `${encodeURIComponent(name)}.db`;
    const database = await openFile(folder, fileName);
    return { database, journal: await openFile(folder, `${fileName}-journal`) };
  } catch (error) {
    const reason = REASONS[(error as Error).name];
    throw new HoroballError(reason ? hostProblem(reason) : hostProblem("STORAGE_FAILED", error));
  }
}

/** Throw STORAGE_FAILED if the browser has closed the files, as Safari does when it restarts its storage process. */
export function checkOpen(files: ProfileFiles): void {
  try {
    files.database.getSize();
  } catch (error) {
    throw new HoroballError(hostProblem("STORAGE_FAILED", error));
  }
}

/** Show the files to Python, and give the path of the database. */
export function mountFiles(fs: FileSystem, files: ProfileFiles): string {
  fs.mkdirTree("/profile");
  const folder = fs.lookupPath("/profile").node;
  const handles: Record<string, FileSystemSyncAccessHandle> = {
    [DATABASE]: files.database,
    [`${DATABASE}-journal`]: files.journal,
  };
  for (const [path, handle] of Object.entries(handles)) {
    attach(fs, path, handle);
  }
  // SQLite deletes its journal until it is told to truncate it, as when it makes or recovers the file. The node
  // stays in its folder, so the next journal is the same file again.
  folder.node_ops = {
    ...folder.node_ops,
    lookup(parent, name) {
      const node = parent.contents[name];
      if (!node) {
        throw new fs.ErrnoError(ENOENT);
      }
      return node;
    },
    unlink(_, name) {
      const handle = handles[`/profile/${name}`];
      withErrno(fs, () => {
        handle?.truncate(0);
        handle?.flush();
      });
    },
  };
  return DATABASE;
}

/** Show Python a file that the person has picked, in a folder of its own, and give its path. */
export function mountImport(fs: FileSystem, data: File): string {
  const folder = `/imports/${crypto.randomUUID()}`;
  const name = data.name.replaceAll("/", "_").replace(/^\.*$/, "file");
  const path = `${folder}/${name}`;
  fs.mkdirTree(folder);
  fs.mount(fs.filesystems.WORKERFS, { blobs: [{ name, data }] }, folder);
  // A file that has changed or gone since it was picked cannot be read, and the browser's error would end Python.
  const { node } = fs.lookupPath(path);
  const operations = node.stream_ops;
  node.stream_ops = { ...operations, read: (...given) => withErrno(fs, () => operations.read(...given)) };
  return path;
}

async function openFile(folder: FileSystemDirectoryHandle, name: string): Promise<FileSystemSyncAccessHandle> {
  const file = await folder.getFileHandle(name, { create: true });
  const giveUpAt = performance.now() + RELEASE_MILLISECONDS;
  for (;;) {
    try {
      return await file.createSyncAccessHandle();
    } catch (error) {
      if (REASONS[(error as Error).name] !== "ANOTHER_TAB" || performance.now() > giveUpAt) {
        throw error;
      }
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

/** Make a file in Emscripten's memory whose content, size and `fsync` are those of a handle. */
function attach(fs: FileSystem, path: string, handle: FileSystemSyncAccessHandle): void {
  fs.writeFile(path, "");
  const { node } = fs.lookupPath(path);
  const inMemory = node.node_ops;
  const size = () => withErrno(fs, () => handle.getSize());
  const view = (heap: Int8Array, offset: number, length: number) => heap.subarray(offset, offset + length);
  node.node_ops = {
    getattr: () => ({ ...inMemory.getattr(node), size: size() }),
    setattr(_, { size: newSize, ...others }) {
      if (newSize !== undefined) {
        withErrno(fs, () => handle.truncate(newSize));
      }
      inMemory.setattr(node, others);
    },
  };
  node.stream_ops = {
    llseek: (stream: { position: number }, offset: number, whence: number) =>
      offset + (whence === SEEK_END ? size() : whence === SEEK_CUR ? stream.position : 0),
    read: (_: unknown, heap: Int8Array, offset: number, length: number, at: number) =>
      withErrno(fs, () => handle.read(view(heap, offset, length), { at })),
    write(_: unknown, heap: Int8Array, offset: number, length: number, at: number) {
      if (withErrno(fs, () => handle.write(view(heap, offset, length), { at })) !== length) {
        throw new fs.ErrnoError(ENOSPC);
      }
      return length;
    },
    fsync() {
      withErrno(fs, () => handle.flush());
      return 0;
    },
  };
}

/** Turn the browser's error into the one that a disk would give, so that SQLite rolls back and the SDK names it. */
function withErrno<Result>(fs: FileSystem, operation: () => Result): Result {
  try {
    return operation();
  } catch (error) {
    throw new fs.ErrnoError((error as Error).name === "QuotaExceededError" ? ENOSPC : EIO);
  }
}
