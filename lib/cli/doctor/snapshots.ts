import { z } from 'zod';
import { ident, join, qualified, raw, type Sql, sql } from '../../database/sql.js';
import { columnsIn, findColumn } from '../../engine/expressions.js';
import { onlyQuery } from '../../engine/user-sql.js';
import { AnnalsError } from '../../errors.js';
import { closedBy, HistoryTable, openedBy } from '../../history/history-table.js';
import type { TableRecord } from '../../ledger/batches.js';
import { describeRelationNow } from '../../ledger/describe.js';
import { averageClosed } from '../../ledger/snapshots.js';
import type { SnapshotNode } from '../../project/manifest.js';
import { renderNode } from '../../project/render.js';
import { secretsOf } from '../../project/secrets/secrets.js';
import { hostOutsideRun } from '../../run/host-outside-run.js';
import { recordedRulesSchema } from '../../snapshots/definition.js';
import { sameKey } from '../../snapshots/keys.js';
import { type DoctorTarget, type Finding, problemsOrOk, queryRows } from './finding.js';

const RECENT_BATCHES = 5;
const SAMPLED_VERSIONS = 10_000;
/** With fewer versions than this, any column may look noisy by chance. */
const FEWEST_VERSIONS = 20;

type Warning = Pick<Finding, 'message' | 'fix'>;

export async function checkSnapshots(target: DoctorTarget): Promise<Finding[]> {
  const { project, database } = target;
  const findings: Finding[] = [];
  const snapshots = Object.values(project.manifest.nodes).filter((node) => node.kind === 'snapshot');
  if (snapshots.length === 0) return [];
  const host = await hostOutsideRun(project, database, {
    command: 'doctor',
    at: undefined,
    fullRefresh: false,
    log: () => undefined,
  });

  for (const node of snapshots) {
    const subject = `snapshot ${node.name}`;
    const { history, indexes, kind } = await describeRelationNow(database, node.relation);
    const recorded = kind === 'table' && history?.kind === 'snapshot' ? history : undefined;
    try {
      const sent = await host.toSend(onlyQuery(await renderNode(project.manifest, node, host)));
      const query = raw(`${sent.sql}\n`);
      const warnings = [
        ...(recorded && !indexes.some((name) => name.endsWith('_current')) ? [unindexedKey(node)] : []),
        ...(await unindexedWatermark(target, node)),
        ...(recorded ? await noisyColumns(target, recorded) : []),
        ...(recorded ? await unreliableTime(target, recorded, query) : []),
      ];
      const notRun = kind === 'table' ? 'Its table exists, and annals has not run it yet.' : 'It has not run yet.';
      const fineMessage = recorded ? 'Its indexes, checked columns and times need no change.' : notRun;
      findings.push(
        ...problemsOrOk(
          warnings.map((warning) => ({ status: 'warn', subject, ...warning })),
          subject,
          fineMessage,
        ),
      );
    } catch (error) {
      if (!(error instanceof AnnalsError)) throw error;
      findings.push({
        status: 'warn',
        subject,
        message: `It could not be checked: ${secretsOf(project).hide(error.message)}`,
        fix: 'Run annals build, then this again.',
      });
    }
  }
  return findings;
}

function unindexedKey({ snapshot }: SnapshotNode): Warning {
  return {
    message: `Its key, ${snapshot.uniqueKey.join(', ')}, has no index, so each run reads all its history.`,
    fix: 'The next run makes one if it can. An expression such as concat() cannot be indexed: list its columns as unique_key.',
  };
}

async function unindexedWatermark(target: DoctorTarget, { snapshot, dependsOn }: SnapshotNode): Promise<Warning[]> {
  const { nodes } = target.project.manifest;
  if (!snapshot.watermark || snapshot.updatedAt === undefined) return [];
  const reached = new Set(dependsOn);
  const warnings: Warning[] = [];
  for (const id of reached) {
    const node = nodes[id];
    if (!node) continue;
    const { kind, columns } = await describeRelationNow(target.database, node.relation);
    if (kind !== 'table') for (const parent of node.dependsOn) reached.add(parent);
    const column = kind === 'table' && findColumn(snapshot.updatedAt, columns);
    if (!column) continue;
    const indexed = sql`
      select true as indexed from pg_index join pg_attribute on (attrelid, attnum) = (indrelid, indkey[0])
      where indrelid = ${qualified(node.relation).text}::regclass and attname = ${column.name} and indpred is null`;
    if ((await queryRows(target, indexed, z.unknown())).length > 0) continue;
    warnings.push({
      message: `It has a watermark, but ${node.relation.name}.${column.name} has no index, so each run still reads the whole source.`,
      fix: `${sql`create index concurrently on ${qualified(node.relation)} (${ident(column.name)})`.text};`,
    });
  }
  return warnings;
}

/** A column that alone makes most versions, of most keys, run after run, is a counter or a load time. */
async function noisyColumns(target: DoctorTarget, history: TableRecord): Promise<Warning[]> {
  const { last } = history;
  const table = HistoryTable.of(history);
  const checked = last.columns.filter((column) =>
    recordedRulesSchema.safeParse(last.config).data?.checked.some((text) => columnsIn(text, [column]).length > 0),
  );
  if (checked.length === 0) return [];
  const side = (batch: Sql): Sql => sql`
    select ${keyOf(history)}, ${batch} as batch, array[${join(checked.map(({ name }) => sql`${ident(name)}::text`))}] as cells
    from ${table.name} where ${batch} > ${Math.max(1, last.number - RECENT_BATCHES)} and ${table.isNotDeleted}`;
  const sole = await queryRows(
    target,
    sql`
      with pairs as (
        select earlier.batch, array(
          select place from unnest(earlier.cells, later.cells) with ordinality as cell (was, became, place) where was is distinct from became
        ) as changed
        from (${side(closedBy)} limit ${SAMPLED_VERSIONS}) as earlier
        join (${side(openedBy)}) as later on later.batch = earlier.batch and ${isSameKey(history, 'earlier', 'later')}
      )
      select changed[1] as place, round(100.0 * count(*) / (select count(*) from pairs)) as percent
      from pairs
      where cardinality(changed) = 1
      group by 1
      having count(*) >= ${FEWEST_VERSIONS} and count(*) * 2 > (select count(*) from pairs)
        and ${averageClosed(history.id, sql`select batch from pairs`)} * 2
          > (select count(*) from ${table.name} where ${table.isCurrent})`,
    z.object({ place: z.number(), percent: z.number() }),
  );
  return sole.map(({ place, percent }) => {
    const name = checked[place - 1]?.name;
    return {
      message: `${name} alone made ${percent}% of its recent versions, for most keys on each run.`,
      fix: `If it is a counter or a load time, leave it out of check_cols, or set meta.annals.check_except: [${name}].`,
    };
  });
}

async function unreliableTime(target: DoctorTarget, history: TableRecord, query: Sql): Promise<Warning[]> {
  const { last } = history;
  const compared = recordedRulesSchema.safeParse(last.config).data;
  if (compared?.strategy !== 'timestamp' || compared.updatedAt === null) return [];
  const table = HistoryTable.of(history);
  const time = raw(compared.updatedAt);
  const watched = [compared.updatedAt, ...compared.checked];
  const values = table.queryColumns.filter((column) => !watched.some((text) => columnsIn(text, [column]).length > 0));
  const cells = sql`array[${join(values.map(({ name, type }) => sql`${ident(name)}::${raw(type)}::text`))}]::text[] as cells`;
  // A stored NULL is passed over: the column may have come after the row.
  const [counts] = await queryRows(
    target,
    sql`
      select count(*) filter (where source.at is null) as undated,
        count(*) filter (where source.at <= stored.at and exists (
          select from unnest(stored.cells, source.cells) as cell (was, became) where was <> became or (was is not null and became is null)
        )) as missed
      from (select ${keyOf(history)}, (${time})::${raw(table.timeType)} as at, ${cells} from (${query}) as query) as source
      left join (
        select ${keyOf(history)}, ${table.updatedAt} as at, ${cells} from ${table.name} where ${table.isCurrentAndNotDeleted}
      ) as stored on ${isSameKey(history, 'source', 'stored')}`,
    z.object({ undated: z.number(), missed: z.number() }),
  );
  const fix = 'Set meta.annals.also_check: all, or use the check strategy.';
  return [
    ...(counts?.missed
      ? [
          {
            message: `updated_at is unreliable: ${counts.missed} of the source's rows changed while it did not advance.`,
            fix,
          },
        ]
      : []),
    ...(counts?.undated && compared.checked.length === 0
      ? [{ message: `updated_at is null in ${counts.undated} of the source's rows, whose changes are missed.`, fix }]
      : []),
  ];
}

function keyOf({ last }: TableRecord): Sql {
  return join(last.key.map((text, index) => sql`(${raw(text)}\n)::text as key_${index}`));
}

function isSameKey({ last }: TableRecord, left: string, right: string): Sql {
  const parts = (alias: string): Sql[] => last.key.map((_, index) => sql`${raw(alias)}.key_${index}`);
  return sameKey(parts(left), parts(right));
}
