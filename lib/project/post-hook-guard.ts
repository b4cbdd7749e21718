import type { Relation } from '../database/sql.js';
import { isSameRelation } from '../database/sql.js';
import type { RenderHost } from './rendering.js';

class NeedsWrittenTable extends Error {}

/**
 * dbt renders a post-hook once the table is written. annals renders it beforehand, so that both commit together, and
 * that gives the same SQL unless the template runs a query or looks at the table.
 */
export class PostHookGuard {
  readonly host: RenderHost;
  /** While a hook is tried: what it has logged, which must not show twice. */
  #heldLogs: Parameters<RenderHost['log']>[] | undefined;

  #notedKind: ReturnType<RenderHost['kindOf']> | undefined;
  /** For `is_incremental()`, which in a post-hook still says how the node was built. */
  readonly kindBeforeWrite: RenderHost['kindOf'];
  /** Call it before the write, if a hook is rendered after it. */
  readonly noteKind: () => Promise<void>;

  constructor(host: RenderHost, own: Relation) {
    this.kindBeforeWrite = (relation) => this.#notedKind ?? host.kindOf(relation);
    this.noteKind = async () => {
      this.#notedKind = host.kindOf(own);
      await this.#notedKind;
    };
    const guardLookup = <Answer>(relation: Relation, lookUp: () => Answer): Answer => {
      if (this.#heldLogs && isSameRelation(relation, own)) throw new NeedsWrittenTable();
      return lookUp();
    };
    this.host = {
      ...host,
      runQuery: (sql) => guardLookup(own, () => host.runQuery(sql)),
      columnsOf: (relation) => guardLookup(relation, () => host.columnsOf(relation)),
      kindOf: (relation) => guardLookup(relation, () => host.kindOf(relation)),
      log: (...line) => void (this.#heldLogs ? this.#heldLogs.push(line) : host.log(...line)),
    };
  }

  /** Gives nothing, and has done nothing, if the render must wait for the table. */
  async renderBeforeWrite<Result>(render: () => Promise<Result>): Promise<Result | undefined> {
    const heldLogs: Parameters<RenderHost['log']>[] = [];
    this.#heldLogs = heldLogs;
    try {
      return await render();
    } catch (error) {
      if (!(error instanceof NeedsWrittenTable)) throw error;
      heldLogs.length = 0;
      return undefined;
    } finally {
      this.#heldLogs = undefined;
      for (const line of heldLogs) this.host.log(...line);
    }
  }
}
