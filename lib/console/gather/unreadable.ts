import { ConnectionError } from '../../database/database.js';
import { AnnalsError } from '../../errors.js';

export interface Unreadable {
  readonly problem: string;
}

/** One table that was dropped, or is closed to this user, must not stop the other pages. */
export async function orUnreadable<T>(read: Promise<T>): Promise<T | Unreadable> {
  try {
    return await read;
  } catch (error) {
    if (!(error instanceof AnnalsError) || error instanceof ConnectionError) throw error;
    return { problem: error.message };
  }
}
