/**
 * What the scope's earlier erasures have settled: the salt, and the tokens that they gave. All erasures share those, so
 * one erased person's town is also replaced where it stands in the rows of another.
 */
import { randomBytes } from 'node:crypto';
import { sha256 } from '../../files/text/hash.js';
import type { Session } from '../../history/session.js';
import { readTokenErasures, type TokenErasure } from '../../ledger/token-erasures.js';
import { fold } from '../search/values.js';
import { isTextToken } from './token-forms.js';

export class EarlierTokens {
  readonly erasures: readonly TokenErasure[];
  readonly salt: string;
  readonly #byHash: ReadonlyMap<string, string>;

  constructor(erasures: readonly TokenErasure[]) {
    this.erasures = erasures;
    this.salt = erasures[0]?.salt ?? randomBytes(32).toString('hex');
    this.#byHash = new Map(erasures.flatMap(({ tokens }) => tokens.map(({ hash, token }) => [hash, token] as const)));
  }

  static async read({ database, scope }: Pick<Session, 'database' | 'scope'>): Promise<EarlierTokens> {
    return new EarlierTokens(await readTokenErasures(database, scope.id));
  }

  /** As `annals.salted`. */
  hash(text: string): string {
    return sha256(this.salt + text);
  }

  tokenOf(text: string): string | undefined {
    return this.#byHash.get(this.hash(fold(text)));
  }

  isToken(text: string): boolean {
    return isTextToken(text) || fold(this.tokenOf(text) ?? '') === fold(text);
  }
}
