/**
 * `lib/stores` has the two stores outside the database, each an interface with its implementations: the archive's
 * objects, in a folder or in S3, and the log of approvals, in DynamoDB. The ledger's own log is in `ledger/approvals`.
 */
import { AnnalsError, messageOf } from '../../errors.js';

/** The port to a store of objects that are written once. Keys are paths with `/`, and a prefix ends in one. */
export interface Archive {
  /** An absolute folder, or `s3://bucket/prefix`. */
  readonly location: string;

  /** Neither the command line nor the project named a place. */
  readonly isDefault?: boolean | undefined;

  get(key: string): Promise<Uint8Array | undefined>;

  /** Stores the object whole or not at all. False if the key is taken, possibly by a retry of this same call. */
  putNew(key: string, content: Uint8Array): Promise<boolean>;

  /** In ascending order. */
  list(prefix: string): Promise<string[]>;

  /** The same keys in any order, without holding them all. */
  readonly scan?: ((prefix: string) => AsyncIterable<string>) | undefined;

  /** Those that follow the key `last`, in the store's own order, which is always the same. */
  readonly scanAfter?: ((prefix: string, last: string) => AsyncIterable<string>) | undefined;

  /** Whether the archive that was at `location` can be this one, because it was moved here. */
  succeeds(location: string): Promise<boolean>;

  /** Like `list`, with the keys of which only old versions or unfinished writes are left. */
  listTraces(prefix: string): Promise<string[]>;

  /** A description of the lock that would stop `purge`, if there is one. */
  lockOn(key: string): Promise<string | undefined>;

  /** Removes every version of an object for good. */
  purge(key: string): Promise<void>;
}

/** The store did not answer, or refused. */
export class ArchiveUnreachableError extends AnnalsError {
  constructor(location: string, cause: unknown) {
    const reason = messageOf(cause) || (cause instanceof Error ? cause.name : '');
    super('archive_unreachable', `The archive at ${location} cannot be used: ${reason.replace(/\.$/, '')}.`, { cause });
  }
}

/** The same archive, with whatever its store throws as an {@link ArchiveUnreachableError}. */
export function withArchiveErrors(archive: Archive): Archive {
  const fail = (error: unknown): never => {
    throw new ArchiveUnreachableError(archive.location, error);
  };
  async function* orFail(keys: AsyncIterable<string>): AsyncGenerator<string> {
    try {
      yield* keys;
    } catch (error) {
      fail(error);
    }
  }
  return {
    location: archive.location,
    get: (key) => archive.get(key).catch(fail),
    putNew: (key, content) => archive.putNew(key, content).catch(fail),
    list: (prefix) => archive.list(prefix).catch(fail),
    scan: (prefix) => orFail(keysUnder(archive, prefix)),
    scanAfter: (prefix, last) => orFail(keysAfter(archive, prefix, last)),
    succeeds: (location) => archive.succeeds(location).catch(fail),
    listTraces: (prefix) => archive.listTraces(prefix).catch(fail),
    lockOn: (key) => archive.lockOn(key).catch(fail),
    purge: (key) => archive.purge(key).catch(fail),
  };
}

/** In any order. */
export async function* keysUnder(archive: Archive, prefix: string): AsyncGenerator<string> {
  yield* archive.scan ? archive.scan(prefix) : await archive.list(prefix);
}

/** Goes on with a listing that has come as far as `last`. An empty one starts it. */
export async function* keysAfter(archive: Archive, prefix: string, last: string): AsyncGenerator<string> {
  yield* archive.scanAfter ? archive.scanAfter(prefix, last) : (await archive.list(prefix)).filter((key) => key > last);
}
