import { foldIdentifier } from '../../database/fold-identifier.js';
import { isSameRelation, quoteIdent, quoteLiteral, raw } from '../../database/sql.js';
import { Dict, iterate, str, TemplateFault } from '../../jinja/index.js';
import { isLocalTimestamp, isReachedAt, type VersionBound } from '../../ledger/repeated-hour.js';
import { isNotDeleted } from '../deleted-flag.js';
import type { Manifest, SnapshotNode, SnapshotOptions } from '../manifest.js';
import { Moment } from '../python/datetime.js';
import { type Argument, define, expected, isNone, Module } from '../python/objects.js';
import type { RenderHost } from '../rendering.js';
import { asRelation, RelationValue } from './relation.js';

/** One snapshot in a query. The fields after `columns` are SQL, and `to` is NULL for an open version. */
interface SnapshotSql {
  readonly name: string;
  /** Its own, without dbt's. */
  readonly columns: readonly string[];
  readonly table: string;
  readonly from: string;
  readonly to: string;
  readonly filters: readonly string[];
  /** Set if its times are local ones, in a zone whose clocks may go back. */
  readonly local: Pick<VersionBound, 'snapshot' | 'id'> | undefined;
}

/** The `annals` namespace. At the parse there is no run, and the arguments have already named the dependencies. */
export function historyMacros(run: { manifest: Manifest; host: RenderHost } | undefined): Module {
  return new Module('annals', {
    as_of: define('as_of', ['relation', 'time'], async ([relation, time]) =>
      run ? asOf(await snapshotSqlOf(run.manifest, run.host, 'annals_version', relation), time) : '',
    ),
    timeline: define('timeline', ['snapshots', 'key', 'columns?'], async ([snapshots, key, columns]) => {
      if (!(snapshots instanceof Dict) || snapshots.size < 2) {
        throw new TemplateFault("timeline needs two or more snapshots by name: {'a': ref('a'), 'b': ref('b')}.");
      }
      if (!run) return '';
      const inputs: SnapshotSql[] = [];
      for (const [name, relation] of snapshots)
        inputs.push(await snapshotSqlOf(run.manifest, run.host, str(name), relation));
      return timeline(inputs, key, columns);
    }),
  });
}

async function snapshotSqlOf(
  manifest: Manifest,
  host: RenderHost,
  name: string,
  value: Argument,
): Promise<SnapshotSql> {
  const table = asRelation(value);
  // In a unit test, `ref` gives the test's rows.
  const isFixture = table.fields.type === 'cte';
  const node = Object.values(manifest.nodes)
    .filter((other): other is SnapshotNode => other.kind === 'snapshot')
    .find(({ relation }) =>
      isFixture ? table.equals(RelationValue.cte(relation.name)) : isSameRelation(relation, table.relation),
    );
  if (!node) throw new TemplateFault(`${table.render()} is not a snapshot of this project. Pass the ref() of one.`);
  const { metaColumns, validToCurrent, hardDeletes }: SnapshotOptions = node.snapshot;
  const described = await host.columnsOf(node.relation);
  const stored = described.map((column) => column.name);
  const hasLocalTimes =
    !/^(Etc\/)?UTC$/.test(manifest.timezone) &&
    described.some((column) => column.name === metaColumns.validFrom && isLocalTimestamp(column.type));
  const column = (meta: string): string => `${name}.${quoteIdent(meta)}`;
  // The table may hold deletion rows from a time when hard_deletes was new_record.
  const hasDeletions = hardDeletes === 'new_record' || stored.includes(metaColumns.isDeleted);
  const to = column(metaColumns.validTo);
  return {
    name,
    columns: stored.filter((found) => !Object.values(metaColumns).includes(found)),
    table: `${table.render()} as ${name}`,
    from: column(metaColumns.validFrom),
    to: validToCurrent === undefined ? to : `nullif(${to}, ${validToCurrent})`,
    filters: [
      ...(hasDeletions ? [isNotDeleted(raw(column(metaColumns.isDeleted))).text] : []),
      ...(table.fields.isEmptied ? ['false'] : []),
    ],
    local: hasLocalTimes && !isFixture ? { snapshot: node.relation, id: raw(column(metaColumns.scdId)) } : undefined,
  };
}

/** A version is valid from its start up to, but not including, its end. A time without an offset is in the project's zone. */
function asOf({ table, from, to, filters, local }: SnapshotSql, time: Argument): string {
  const moment = timeExpression(time);
  const isValid = local
    ? [
        isReachedAt({ ...local, role: 'valid_from', localTime: raw(from) }, raw(moment)).text,
        `${isReachedAt({ ...local, role: 'valid_to', localTime: raw(to) }, raw(moment)).text} is not true`,
      ]
    : [`${from} <= ${moment}`, `coalesce(${to} > ${moment}, true)`];
  return `(
  select * from ${table}
  where ${[...isValid, ...filters].join('\n    and ')}
)`;
}

/** A bare literal would take the type of a date column, or lose its offset to a column without a zone. */
function timeExpression(time: Argument): string {
  if (time instanceof Moment || (typeof time === 'string' && /^\d{4}-\d\d-\d\d[\dTZ :.+-]*$/.test(time))) {
    return `${quoteLiteral(str(time))}::timestamptz`;
  }
  if (typeof time !== 'string' || time.trim() === '') throw expected('a time, or SQL that gives one', time);
  return `(${time})::timestamptz`;
}

/** `valid_to` is NULL while all the versions are current. A deletion leaves a gap, and a NULL key matches nothing. */
function timeline(inputs: readonly SnapshotSql[], key: Argument, columns: Argument): string {
  const keys = inputs.map(({ name }) => textsOf(key instanceof Dict ? key.get(name) : key));
  const [leading = []] = keys;
  if (keys.some((parts) => parts.length === 0 || parts.length !== leading.length)) {
    throw new TemplateFault('The key of timeline must name the same number of columns for every snapshot.');
  }
  const keyOf = (index: number): string[] => (keys[index] ?? []).map((part) => `${inputs[index]?.name}.${part}`);
  const everyColumn = inputs.flatMap(({ name, columns: names }, index) =>
    names
      .filter((column) => !keys[index]?.map(foldIdentifier).includes(column))
      .map((column) => `${name}.${quoteIdent(column)} as ${quoteIdent(`${foldIdentifier(name)}_${column}`)}`),
  );
  const from = `greatest(${inputs.map((input) => input.from).join(', ')})`;
  const to = `least(${inputs.map((input) => input.to).join(', ')})`;
  const selected = [...keyOf(0), ...(isNone(columns) ? everyColumn : textsOf(columns))];
  const tables = inputs.map(({ table }, index) =>
    index === 0 ? table : `join ${table} on (${keyOf(index).join(', ')}) = (${keyOf(0).join(', ')})`,
  );
  return `(
  select
    ${[...selected, `${from} as valid_from`, `${to} as valid_to`].join(',\n    ')}
  from ${tables.join('\n  ')}
  where ${[`coalesce(${from} < ${to}, true)`, ...inputs.flatMap((input) => input.filters)].join('\n    and ')}
)`;
}

function textsOf(value: Argument): string[] {
  if (isNone(value)) return [];
  return typeof value === 'string' ? [value] : iterate(value).map((item) => str(item));
}
