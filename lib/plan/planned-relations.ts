import { type Column, type Database, type Settings, SqlError } from '../database/database.js';
import { relationUses, wholeTokensOf } from '../database/relation-uses.js';
import { qualified, quoteIdent, type Relation } from '../database/sql.js';
import { parentsFirst } from '../project/edges.js';
import type { Secrets } from '../project/secrets/secrets.js';

/** No schema has this name in a database: it marks a relation that is only a part of the plan's query. */
const PLAN_SCHEMA = 'annals_plan';

/** The rows that a relation would have. SQL that is given to `over` or `define` reads them under `relation`. */
export interface PlannedRows {
  readonly relation: Relation;
  readonly columns: readonly Column[];
}

interface Definition extends PlannedRows {
  readonly text: string;
  /** The names of the definitions that it reads. */
  readonly reads: readonly string[];
  readonly isTable: boolean;
}

interface Reader {
  readonly database: Database;
  readonly settings: Settings;
  readonly secrets: Secrets;
}

/**
 * Relations as a build would leave them, without making any. Each is a common table expression of the query that reads
 * it, so a plan needs no right but to select, not even on temporary tables.
 */
export class PlannedRelations {
  readonly #reader: Reader;
  readonly #definitions: Map<string, Definition>;
  readonly #byRelation = new Map<string, PlannedRows>();

  constructor(reader: Reader, definitions = new Map<string, Definition>()) {
    this.#reader = reader;
    this.#definitions = definitions;
  }

  /** Another set, with no relation replaced yet. Each can read the rows that the other has defined. */
  sibling(): PlannedRelations {
    return new PlannedRelations(this.#reader, this.#definitions);
  }

  /**
   * The rows of one select statement, over the relations as they are planned so far. A table's are computed once.
   * @throws SqlError if PostgreSQL refuses the query
   */
  async define(query: string, { isTable }: { readonly isTable: boolean }): Promise<PlannedRows> {
    const { text, reads } = this.#redirect(query);
    const same = [...this.#definitions.values()].find((one) => one.text === text && one.isTable === isTable);
    if (same) return same;
    const columns = await this.#describe(query);
    const twice = columns.find(({ name }, index) => columns.findIndex((column) => column.name === name) < index);
    if (twice) throw new SqlError(`column "${twice.name}" specified more than once`, { sqlState: '42701' });
    const relation = { schema: PLAN_SCHEMA, name: `annals_plan_${this.#definitions.size}` };
    const definition = { relation, columns, text, reads, isTable };
    this.#definitions.set(relation.name, definition);
    return definition;
  }

  /** From now on, SQL that names the relation reads these rows. */
  replace(relation: Relation, rows: PlannedRows): void {
    this.#byRelation.set(qualified(relation).text, rows);
  }

  /** Nothing if the relation is read from the database. */
  find(relation: Relation): PlannedRows | undefined {
    if (relation.schema === PLAN_SCHEMA) return this.#definitions.get(relation.name);
    return this.#byRelation.get(qualified(relation).text);
  }

  /** One statement that gives the query's rows over the planned relations. It still has the markers of secrets. */
  over(query: string): string {
    const { text, reads } = this.#redirect(query);
    if (reads.length === 0) return text;
    const parts = parentsFirst(reads, (name) => this.#definitions.get(name)?.reads ?? []).map((name) => {
      const definition = this.#definitions.get(name);
      return `${name} as ${definition?.isTable ? '' : 'not '}materialized (\n${definition?.text}\n)`;
    });
    return `with ${parts.join(',\n')}\nselect * from (\n${text}\n) as annals_query`;
  }

  async #describe(query: string): Promise<readonly Column[]> {
    const { database, settings, secrets } = this.#reader;
    const statement = await secrets.revealStored(`select * from (\n${this.over(query)}\n) as annals_query limit 0`);
    return (await database.execute([statement], { settings, readOnly: true })).columns;
  }

  /** SQL may name a column by its table, so each planned relation keeps its name as an alias. */
  #redirect(query: string): { text: string; reads: string[] } {
    const reads = new Set<string>();
    let text = '';
    let done = 0;
    for (const { relation, start, end, role, alias } of relationUses(wholeTokensOf(query))) {
      const name = this.find(relation)?.relation.name;
      if (name === undefined) continue;
      reads.add(name);
      const own = quoteIdent(relation.name);
      const needsAlias = role === 'from' && alias === undefined;
      text += query.slice(done, start) + (role === 'column' ? own : needsAlias ? `${name} as ${own}` : name);
      done = end;
    }
    return { text: text + query.slice(done), reads: [...reads] };
  }
}
