// The peak resident memory of the built CLI, in single runs, on a ledger of 49,000 entries and on one of 490,000. The
// history is one snapshot, with a batch for every ten entries and a row in every twentieth batch.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { updateArchive } from '../lib/archive/write/write.js';
import { findScope } from '../lib/ledger/scopes.js';
import { folderArchive } from '../lib/stores/objects/folder-archive.js';
import { KEYS } from './items.js';
import { FILES, peakOf } from './peak-memory.js';
import { ratio, type Workbench, withWorkbench } from './workbench.js';

const ENTRIES = Math.round(0.49 * KEYS);
const ENTRIES_A_RUN = 10;
/** Each run has a batch. Only one in this many has a row, or the restore would take an hour. */
const BATCHES_A_ROW = 20;

const REPORT = {
  'annals.yml': 'reports: {totals: {model: counted, period: month}}',
  'models/counted.sql': "select date '2020-01-01' as month, count(*) as items from {{ ref('kept') }}",
};

/** Copies of the first run, an hour apart, written straight into the ledger. */
async function addRuns({ sql }: Workbench, runs: number): Promise<void> {
  const changed = (row: string, changes: string): string =>
    `(select jsonb_populate_record(${row}, jsonb_build_object(${changes})) offset 0) as copies (copy)`;
  await sql(`
    create temp table added as
    select n, gen_random_uuid() as run, timestamptz '2015-01-01Z' + n * interval '1 hour' as at
    from generate_series(1, ${runs}) as n;
    insert into annals.runs
    select (copy).* from annals.runs as one, added, lateral ${changed('one', "'id', run, 'key', run, 'clock', at")};
    insert into annals.entries
    select (copy).* from annals.entries as one, added, generate_series(1, ${ENTRIES_A_RUN}) as model,
      lateral ${changed('one', `'run_id', run, 'node', 'model.bench.m' || model, 'position', -(n * ${ENTRIES_A_RUN} + model)`)};
    insert into annals.batches
    select (copy).* from annals.batches as one, added, lateral ${changed(
      'one',
      `'number', n + 1, 'run_id', run, 'clock', at, 'committed_at', at, 'operations', '[]'::jsonb,
      'opened', (n % ${BATCHES_A_ROW} = 0)::integer`,
    )};
    insert into app.items select n + 1, 'x' from added where n % ${BATCHES_A_ROW} = 0;
    insert into analytics.kept (id, body, dbt_scd_id, dbt_updated_at, dbt_valid_from, annals_opened_by)
    select n + 1, 'x', md5(n::text), at, at, n + 1 from added where n % ${BATCHES_A_ROW} = 0;
    analyze`);
}

/** The real copy, to a folder that is not flushed. */
async function archiveQuickly({ root, database }: Workbench): Promise<void> {
  const folder = folderArchive(join(root, '.annals', 'archive'));
  const putNew = async (key: string, content: Uint8Array): Promise<boolean> => {
    mkdirSync(dirname(join(folder.location, key)), { recursive: true });
    writeFileSync(join(folder.location, key), content);
    return true;
  };
  const scope = await findScope(database, { project: 'bench', targetSchema: 'analytics' });
  assert(scope);
  const { warnings, pending } = await updateArchive({ database, scope, archive: { ...folder, putNew } });
  assert.deepEqual([warnings, pending], [[], 0]);
}

async function peaksWith(entries: number): Promise<Record<string, number>> {
  console.log(`${entries} entries`);
  const peaks: Record<string, number> = {};
  await withWorkbench(async (bench) => {
    bench.write(FILES);
    await bench.sql("create schema app; create table app.items as select 1 as id, 'x' as body");
    peakOf(bench, 'snapshot', '--at', '2015-01-01');
    await addRuns(bench, entries / ENTRIES_A_RUN);
    await archiveQuickly(bench);

    bench.write(REPORT);
    await bench.sql("insert into app.items values (0, 'new')");
    peaks.build = peakOf(bench, 'build');
    peaks.verify = peakOf(bench, 'verify');
    peaks['as-of --known-at'] = peakOf(bench, 'as-of', 'kept', 'now', '--known-at', '2015-02-01');
    peaks.replay = peakOf(bench, 'replay', 'totals', '2020-01-01', '--logic-of', '1', '--data-of', '1');
    peaks.undo = peakOf(bench, 'undo', 'kept');
    await bench.sql('drop schema annals, analytics cascade');
    peaks.restore = peakOf(bench, 'restore');
  });
  return peaks;
}

const small = await peaksWith(ENTRIES / 10);
const large = await peaksWith(ENTRIES);
console.table(
  Object.entries(large).map(([command, peak]) => ({
    command,
    [`MB at ${ENTRIES / 10} entries`]: small[command],
    [`MB at ${ENTRIES}`]: peak,
    ratio: ratio(peak, small[command] ?? 0),
  })),
);
