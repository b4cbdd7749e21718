import { ConnectionError } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';

/** The first few of a list, and how many it had. */
export interface Some<T> {
  readonly shown: readonly T[];
  readonly total: number;
}

export function firstOf<T>(items: readonly T[], most: number): Some<T> {
  return { shown: items.slice(0, most), total: items.length };
}

export interface Unreadable {
  readonly problem: string;
}

/** One table that was dropped, or is closed to this user, must not cost the reader all other pages. */
export async function orProblem<T>(reading: Promise<T>): Promise<T | Unreadable> {
  try {
    return await reading;
  } catch (error) {
    if (!(error instanceof AnnalsError) || error instanceof ConnectionError) throw error;
    return { problem: error.message };
  }
}
