import { describe, expect, it } from 'vitest';
import { DRIVERS, type Driver } from '../../support/databases.js';
import { snapshotOf, testProject } from '../../support/project.js';

const CHECK = { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };
const TIMESTAMP = { unique_key: 'id', strategy: 'timestamp', updated_at: 'at' };
const CURRENT = 'select id, status from analytics.orders_snapshot where dbt_valid_to is null order by id';
const SOURCE = 'select id, status from app.orders order by id';

async function orders(config: Record<string, unknown>, driver?: Driver) {
  const project = await testProject({ files: snapshotOf('orders', config), driver });
  await project.sql(`
    create table app.orders (id int primary key, status text, at date default '2025-01-01');
    insert into app.orders select generate_series(1, 5), 'new'`);
  await project.annals('snapshot');
  const way = async () =>
    /read (by row age(?=,)|the whole source, because .*)/.exec(
      (await project.cli('snapshot', '--dry-run')).stdout,
    )?.[1];
  return { project, way };
}

describe('a read by row age', () => {
  it.each(DRIVERS)(
    'is the default, and sees a deletion that an insertion hides in the count, on %s',
    async (driver) => {
      const { project, way } = await orders(CHECK, driver);
      await project.sql(
        "update app.orders set status = 'paid' where id = 1; update app.orders set id = -5 where id = 5",
      );

      expect(await way()).toBe('by row age');
      expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 2, closed: 2 }]);
      expect(await project.sql(CURRENT)).toEqual(await project.sql(SOURCE));
    },
  );

  it('gives way to the whole read after an undo, and after a column came back with a default', async () => {
    const { project, way } = await orders(CHECK);
    await project.sql("update app.orders set status = 'paid' where id = 1");
    await project.annals('snapshot');
    await project.annals('snapshot');
    await project.annals('undo', 'orders_snapshot');
    expect(await way()).toContain('the snapshot was changed');
    await project.annals('snapshot');
    expect(await project.sql(CURRENT)).toEqual(await project.sql(SOURCE));

    await project.sql("alter table app.orders drop at, add at date default '2025-02-02'");
    expect(await way()).toContain('redefined');
    expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 5 }]);
  });

  it.each([
    ['by row age', ''],
    ['the whole source', 'alter table app.orders enable row level security;'],
  ])('warns of changes that left updated_at alone, and does not record them, when it reads %s', async (read, setup) => {
    const { project, way } = await orders(TIMESTAMP);
    await project.sql(`${setup} alter table app.orders add note text default 'came after the rows'`);
    await project.annals('snapshot');
    expect((await project.annals('snapshot')).nodes).toMatchObject([{ warnings: [] }]);
    await project.sql(`
      update app.orders set status = 'paid' where id <= 2;
      update app.orders set status = status where id = 3;
      update app.orders set status = 'paid', at = '2025-01-02' where id = 4`);

    expect(await way()).toContain(read);
    expect((await project.annals('snapshot')).nodes).toMatchObject([
      {
        opened: 1,
        warnings: [expect.stringMatching(/2 rows changed while updated_at stayed the same \(in status\).*also_check/)],
      },
    ]);
    project.write(snapshotOf('orders', { ...TIMESTAMP, meta: { annals: { check_except: ['status'] } } }));
    await project.sql("update app.orders set status = 'sent' where id = 1");
    expect((await project.annals('snapshot')).nodes).toMatchObject([{ opened: 0, warnings: [] }]);
  });
});
