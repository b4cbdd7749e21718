import type { Relation } from '../database/sql.js';
import type { RenderHost } from './rendering.js';

class TooEarly extends Error {}

/**
 * dbt renders a post-hook once the table is written. annals renders it beforehand, so that both commit together, and
 * that gives the same SQL unless the template runs a query or looks at the table.
 */
export class PostHookGuard {
  readonly host: RenderHost;
  /** While a hook is tried: what it has logged, which must not show twice. */
  #held: Parameters<RenderHost['log']>[] | undefined;

  constructor(host: RenderHost, own: Relation) {
    const ask = <Answer>(about: Relation, question: () => Answer): Answer => {
      if (this.#held && about.schema === own.schema && about.name === own.name) throw new TooEarly();
      return question();
    };
    this.host = {
      ...host,
      runQuery: (sql) => ask(own, () => host.runQuery(sql)),
      columnsOf: (relation) => ask(relation, () => host.columnsOf(relation)),
      kindOf: (relation) => ask(relation, () => host.kindOf(relation)),
      log: (...line) => void (this.#held ? this.#held.push(line) : host.log(...line)),
    };
  }

  /** Gives nothing, and has done nothing, if the render must wait for the table. */
  async unlessTooEarly<Result>(render: () => Promise<Result>): Promise<Result | undefined> {
    const held: Parameters<RenderHost['log']>[] = [];
    this.#held = held;
    try {
      return await render();
    } catch (error) {
      if (!(error instanceof TooEarly)) throw error;
      held.length = 0;
      return undefined;
    } finally {
      this.#held = undefined;
      for (const line of held) this.host.log(...line);
    }
  }
}
