import { describe, expect, it } from 'vitest';
import { snapshotOf, testProject } from '../support/project.js';

const BY_TIME = { unique_key: 'id', strategy: 'timestamp', updated_at: 'updated_at' };
const BY_VALUES = { strategy: 'check', check_cols: ['status', 'amount'] };

/** Ids are random, and so are the names of indexes that hash them. */
const withoutIds = (text: string) =>
  text
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'ID')
    .replace(/annals_[0-9a-f]{12}_/g, 'annals_HASH_')
    .replace(/\nThe run would give:.*/s, '');

// After a change that is meant, `npx vitest run test/snapshots/golden-sql.test.ts --update` writes the files anew.
describe('the SQL of a dry run is that of its golden file', () => {
  it.each([
    { file: 'first-run', config: BY_TIME, isFirst: true },
    { file: 'timestamp', config: { ...BY_TIME, hard_deletes: 'invalidate' } },
    { file: 'timestamp-watermark', config: { ...BY_TIME, meta: { annals: { watermark: '1h' } } } },
    { file: 'check', config: { ...BY_VALUES, unique_key: 'id' } },
    {
      file: 'check-two-part-key',
      config: {
        ...BY_VALUES,
        unique_key: ['id', 'status'],
        hard_deletes: 'new_record',
        dbt_valid_to_current: "'9999-12-31'::timestamp",
      },
    },
  ])('$file', async ({ file, config, isFirst }) => {
    const project = await testProject({ files: snapshotOf('orders', config) });
    await project.sql(`
      create table app.orders (id int primary key, status text, amount numeric, updated_at timestamp);
      insert into app.orders values (1, 'new', 10, '2025-01-01')`);
    if (!isFirst) await project.annals('snapshot', '--at', '2025-01-02');

    const { stdout } = await project.cli('snapshot', '--dry-run', '--at', '2025-01-02T12:00');
    const [[database]] = await project.sql('select current_database()');
    // Only from three-part names: the embedded database is named like the target schema.
    const text = withoutIds(stdout).replace(new RegExp(`"${database}"\\.(?="\\w+"\\.)`, 'g'), '');
    await expect(text).toMatchFileSnapshot(`golden-sql/${file}.sql`);
  });
});
