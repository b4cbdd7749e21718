import type { ErrorCode } from './error-codes.js';

/** A place in the user's project. `file` is relative to the project folder. */
export interface Location {
  readonly file: string;
  readonly line?: number;
}

export interface AnnalsErrorOptions {
  readonly location?: Location;
  readonly cause?: unknown;
}

/**
 * A failure that a user can act on. The message names the cause and the fix, and may hold row values:
 * show it to the caller, and log only `code`.
 */
export class AnnalsError extends Error {
  /** Stable and snake_case, for programs to branch on. */
  readonly code: ErrorCode;
  readonly location: Location | undefined;

  constructor(code: ErrorCode, message: string, options: AnnalsErrorOptions = {}) {
    super(options.location ? `${formatLocation(options.location)}: ${message}` : message, { cause: options.cause });
    this.name = new.target.name;
    this.code = code;
    this.location = options.location;
  }
}

/** Bad usage or a bad project, found before anything ran. The CLI exits with 2. */
export class UsageError extends AnnalsError {}

export function formatLocation({ file, line }: Location): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function messageWithoutLocation({ message, location }: AnnalsError): string {
  return location ? message.slice(`${formatLocation(location)}: `.length) : message;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The AWS SDK tells its errors apart by name. */
export function hasErrorName(error: unknown, name: string): boolean {
  return error instanceof Error && error.name === name;
}

/** Node's code, such as `ENOENT`, or '' if there is none. */
export function systemErrorCode(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}
