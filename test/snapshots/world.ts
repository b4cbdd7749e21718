import fc from 'fast-check';
import { snapshotOf } from '../support/project.js';
import type { Config, SourceRow, Value } from './model.js';

const COLUMNS = ['a', 'b', 'c'] as const;
const TYPES = ['integer', 'bigint', 'numeric', 'text'];

const id = fc.integer({ min: 1, max: 4 });
const column = fc.constantFrom(...COLUMNS);
const value = fc.constantFrom<Value>('1', '2', '3', null);
/** Hours before the run; a negative number is ahead of it. */
const age = fc.constantFrom(1, 2, 3, 5, 40, -3, null);

const dataChange = fc.oneof(
  fc.record({ do: fc.constant('write'), id, column, value, age }),
  fc.record({ do: fc.constant('write'), id, column, value, age: fc.constant(4) }),
  fc.record({ do: fc.constant('write quietly'), id, column, value }),
  fc.record({ do: fc.constant('delete'), id }),
  fc.record({ do: fc.constant('return'), id }),
  fc.record({ do: fc.constant('duplicate'), id, value, age }),
);
const otherChange = fc.oneof(
  fc.record({ do: fc.constantFrom('add or drop', 'rename', 'widen'), column: fc.constantFrom('b', 'c') }),
  fc.record({ do: fc.constant('strategy'), to: fc.constantFrom('timestamp', 'check', 'check with time') }),
  fc.record({ do: fc.constant('checked'), to: fc.oneof(fc.constant('all'), fc.subarray([...COLUMNS])) }),
  fc.record({ do: fc.constant('hardDeletes'), to: fc.constantFrom('ignore', 'invalidate', 'new_record') }),
  fc.record({ do: fc.constant('duplicates'), to: fc.constantFrom('error', 'skip', 'latest', 'history') }),
  fc.record({ do: fc.constant('marker'), to: fc.constantFrom(undefined, "'9999-12-31'", "date '2999-01-01'") }),
  fc.record({ do: fc.constant('key'), to: fc.constantFrom(['id'], ['id', 'part'], ["concat(id, '-')"]) }),
);

export const days = fc.array(
  fc.record({
    changes: fc.array(fc.oneof({ arbitrary: dataChange, weight: 3 }, { arbitrary: otherChange, weight: 2 }), {
      maxLength: 5,
    }),
    undo: fc.integer({ min: 0, max: 7 }).map((roll) => roll === 7),
  }),
  { minLength: 9, maxLength: 12 },
);

export const timeOf = (hours: number | null) =>
  hours === null ? null : new Date(Date.UTC(2025, 0, 1, hours)).toISOString().slice(0, 19).replace('T', ' ');

/** A source table and a snapshot's configuration, which the generated changes alter. */
export class World {
  rows = [1, 2, 3].map((key) => ({
    id: key,
    at: 10 as number | null,
    values: { a: '1', b: null, c: '2' } as Record<string, Value>,
  }));
  deleted: typeof this.rows = [];
  columns = ['a', 'b'];
  names: Record<string, string> = { a: 'a', b: 'b', c: 'c' };
  renamed: Record<string, string> = {};
  widths: Record<string, number> = { a: 0, b: 0, c: 0 };
  settings = {
    strategy: 'check',
    checked: 'all',
    hardDeletes: 'invalidate',
    duplicates: 'error',
    marker: undefined,
    key: ['id'],
  } as {
    strategy: Config['strategy'];
    checked: 'all' | string[];
    hardDeletes: Config['hardDeletes'];
    duplicates: Config['duplicates'];
    marker: string | undefined;
    key: string[];
  };

  apply(change, now: number): void {
    const row = this.rows.findLast((one) => one.id === change.id);
    const at = change.age === null ? null : now - change.age;
    if (change.do === 'write' || change.do === 'write quietly') {
      const written = row ?? { id: change.id, at: now - 1, values: { a: '3', b: '3', c: '3' } };
      if (!row) this.rows.push(written);
      written.values[change.column] = change.value;
      if (change.do === 'write') written.at = at;
    } else if (change.do === 'delete') {
      this.deleted.push(...this.rows.filter((one) => one.id === change.id));
      this.rows = this.rows.filter((one) => one.id !== change.id);
    } else if (change.do === 'return') {
      const returning = this.deleted.findLast((one) => one.id === change.id);
      if (returning && !row) this.rows.push(structuredClone(returning));
    } else if (change.do === 'duplicate') {
      if (row) this.rows.push({ ...row, at, values: { ...row.values, a: change.value } });
    } else if (change.do === 'add or drop') {
      const without = this.columns.filter((name) => name !== change.column);
      this.columns = without.length < this.columns.length ? without : [...without, change.column];
    } else if (change.do === 'rename') {
      this.renamed[this.names[change.column]] = `${this.names[change.column]}x`;
      this.names[change.column] += 'x';
    } else if (change.do === 'widen') {
      this.widths[change.column] = (this.widths[change.column] + 1) % TYPES.length;
    } else {
      this.settings[change.do] = change.to;
    }
  }

  /** Mends the source after a refusal. */
  dropDuplicates(): void {
    this.rows = [...new Map(this.rows.map((row) => [row.id, row])).values()];
  }

  get config(): Config {
    const { strategy, checked, hardDeletes, duplicates } = this.settings;
    const listed = this.columns.filter((name) => checked === 'all' || checked.includes(name));
    const needsTime = duplicates === 'latest' || duplicates === 'history';
    return {
      strategy: strategy === 'check' && needsTime ? 'check with time' : strategy,
      checked: strategy === 'timestamp' ? listed : ['a', ...listed.filter((name) => name !== 'a')],
      hardDeletes,
      duplicates,
    };
  }

  get source(): SourceRow[] {
    return this.rows.map(({ id: key, at, values }) => ({
      key: String(key),
      at,
      values: Object.fromEntries(this.columns.map((name) => [name, values[name] ?? null])),
    }));
  }

  /** A constraint, on some of the days that allow one: a key that is known to be unique is read another way. */
  get uniqueness(): string {
    const isUnique = new Set(this.rows.map((row) => row.id)).size === this.rows.length;
    return isUnique && this.rows.length % 2 ? ', unique (id)' : '';
  }

  get sql(): string {
    const definitions = this.columns.map((name) => `${this.names[name]} ${TYPES[this.widths[name]]}`);
    const inserts = this.source.map(({ key, at, values }) => {
      const cells = [key, Number(key) % 2 ? 'odd' : null, timeOf(at), ...this.columns.map((name) => values[name])];
      return `insert into app.items values (${cells.map((cell) => (cell === null ? 'null' : `'${cell}'`))})`;
    });
    return [
      'drop table if exists app.items',
      `create table app.items (id integer, part text, updated_at timestamp, ${definitions}${this.uniqueness})`,
      ...inserts,
    ].join(';');
  }

  get files() {
    const { strategy, checked, hardDeletes, duplicates } = this.config;
    const all = this.settings.checked === 'all';
    const list = all ? 'all' : checked.map((name) => this.names[name]);
    return snapshotOf('items', {
      unique_key: this.settings.key,
      strategy: strategy === 'timestamp' ? strategy : 'check',
      updated_at: strategy === 'check' ? undefined : 'updated_at',
      check_cols: strategy === 'timestamp' ? undefined : list,
      hard_deletes: hardDeletes,
      dbt_valid_to_current: this.settings.marker,
      meta: {
        annals: {
          also_check: strategy === 'timestamp' && list.length > 0 ? list : undefined,
          check_except: all ? ['updated_at'] : undefined,
          on_duplicate_key: duplicates,
          renamed: this.renamed,
        },
      },
    });
  }
}
