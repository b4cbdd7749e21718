import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeWithServer } from '../../support/databases.js';
import { neighbour } from '../../support/neighbours.js';
import { captured, snapshotFile } from './captured.js';

const SEED = Number(process.env.ANNALS_TEST_SEED ?? 20260101);
const STORIES = Number(process.env.ANNALS_TEST_STORIES ?? 6);
const QUERY = 'select id, v, at from $items where v <> 3';
const COLUMNS = 'spare_0 text, id int not null, spare_1 text, v int, at timestamp';

const writer = fc.nat(2);
const row = { id: fc.nat(5), v: fc.nat(3), day: fc.integer({ min: -1, max: 3 }) };
const action = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({ writer, does: fc.constantFrom('put', 'put', 'put', 'delete', 'move', 'take back'), ...row }),
  },
  { weight: 4, arbitrary: fc.record({ writer, does: fc.constantFrom('commit', 'commit', 'commit', 'rollback') }) },
);
const actions = fc.array(action, { minLength: 10, maxLength: 30 });
const ddl = fc.constantFrom(null, null, 'add', 'drop', 'rewrite', 'truncate', 'disable', 'remake');
const story = fc.record({
  strategy: fc.constantFrom('check', 'timestamp', 'both'),
  hardDeletes: fc.constantFrom('ignore', 'invalidate', 'new_record'),
  table: fc.constantFrom('plain', 'plain', 'partitioned', 'keyless'),
  runs: fc.array(fc.record({ before: actions, ddl, after: actions }), { minLength: 4, maxLength: 4 }),
});

function creation(table: string): string {
  if (table !== 'partitioned')
    return `create table app.items (${COLUMNS}${table === 'plain' ? ', primary key (id)' : ''})`;
  return `create table app.items (${COLUMNS}, primary key (id)) partition by range (id);
    create table app.low partition of app.items for values from (0) to (3);
    create table app.high partition of app.items default`;
}

/** What a whole read after each commit would record: by key, the versions in order, with null for a deletion. */
class Model {
  readonly versions = new Map<string, ({ v: string; at: string } | null)[]>();

  constructor(
    private readonly strategy: string,
    private readonly hardDeletes: string,
  ) {}

  see(rows) {
    for (const [id, v, at] of rows) {
      const versions = this.versions.get(id) ?? [];
      const last = versions.at(-1);
      const isLater = this.strategy !== 'check' && at > last?.at;
      const differs = this.strategy !== 'timestamp' && v !== last?.v;
      if (!last || isLater || differs) this.versions.set(id, [...versions, { v, at }]);
    }
    for (const [id, versions] of this.hardDeletes === 'ignore' ? [] : this.versions) {
      if (versions.at(-1) && !rows.some(([seen]) => seen === id)) versions.push(null);
    }
  }
}

describeWithServer('capture', () => {
  it.each(fc.sample(story, { seed: SEED, numRuns: STORIES }).map((told, number) => ({ told, number })))(
    'records in random story $number what a whole read after each commit would',
    async ({ told }) => {
      const { strategy, hardDeletes, table } = told;
      const config = {
        hard_deletes: hardDeletes,
        ...(strategy === 'check' ? { check_cols: ['v'] } : { strategy: 'timestamp', updated_at: 'at' }),
      };
      const annals = strategy === 'both' ? { also_check: ['v'] } : {};
      const project = await captured({
        driver: 'pg',
        source: creation(table),
        query: QUERY,
        config,
        annals,
        isArchived: true,
        files: snapshotFile({
          name: 'whole',
          query: QUERY.replace('select', 'select distinct'),
          config: { check_cols: ['v'] },
          annals: { capture: false },
        }),
      });
      const model = new Model(strategy, hardDeletes);
      const look = async () => model.see(await project.sql('select id, v, at from app.items where v <> 3'));
      const writers = await Promise.all([0, 1, 2].map(() => neighbour(project, 'begin')));
      /** A writer leaves out what would make it wait. */
      const holders = new Map<number, number>();
      let days = 0;

      const end = async (index: number, how: string) => {
        await writers[index](`${how}; begin`);
        for (const [id, holder] of holders) if (holder === index) holders.delete(id);
        await look();
      };
      const endAll = async () => {
        for (const index of writers.keys()) await end(index, 'commit');
      };
      const act = async ({ writer: index, does, id, v, day }) => {
        if (id === undefined) return end(index, does);
        const ids = does === 'move' ? [id, 5 - id] : [id];
        if (ids.some((one) => (holders.get(one) ?? index) !== index)) return;
        for (const one of ids) holders.set(one, index);
        days += day;
        const at = `date '2025-01-01' + ${days}`;
        const put = `update app.items set v = ${v}, at = ${at} where id = ${id};
          insert into app.items (id, v, at) select ${id}, ${v}, ${at} where not exists (select from app.items where id = ${id})`;
        await writers[index](
          {
            put,
            delete: `delete from app.items where id = ${id}`,
            move: `delete from app.items where id = ${5 - id}; update app.items set id = ${5 - id} where id = ${id}`,
            'take back': `savepoint s; ${put}; rollback to s`,
          }[does],
        );
      };

      const spares = ['spare_1', 'spare_0'];
      for (const [number, { before, ddl, after }] of told.runs.entries()) {
        for (const one of before) await act(one);
        if (ddl) await endAll();
        const reload = "insert into app.items (id, v, at) values (1, 1, '2025-02-01'), (4, 2, '2025-02-01')";
        const seen = {
          add: `alter table app.items add later_${number} int default 1`,
          drop: `alter table app.items drop if exists ${ddl === 'drop' ? spares.shift() : ''}`,
          rewrite: 'alter table app.items alter v type int using v + 0',
        }[ddl];
        // The run comes straight after these, since only its whole read sees what they did.
        const unseen = {
          truncate: `truncate app.items; ${reload}`,
          disable:
            'alter table app.items disable trigger user; update app.items set v = (v + 1) % 4; alter table app.items enable trigger user',
          remake: `create temp table kept as select id, v, at from app.items; drop table app.items; ${creation(table)};
            insert into app.items (id, v, at) select * from kept where id <> 2; drop table kept`,
        }[ddl];
        if (seen || unseen) await project.sql(seen ?? unseen);
        if (unseen) await look();
        else for (const one of after) await act(one);

        await project.run();
        const about = JSON.stringify({ ...told, runs: told.runs.slice(0, number + 1) });
        if (!ddl && table !== 'keyless') expect(await project.readWhole(), about).toBe(false);
        const flag = hardDeletes === 'new_record' ? "dbt_is_deleted = 'True'" : 'false';
        const stored = await project.sql(`
          select id, v, at, ${flag}, dbt_valid_from, dbt_valid_to from analytics.snap
          order by id, dbt_valid_from, dbt_valid_to nulls last`);
        for (const [id, versions] of model.versions) {
          const rows = stored.filter(([key]) => key === id);
          const expected = versions.flatMap((one, index) => {
            if (one) return `${one.v} ${one.at} false`;
            return hardDeletes === 'new_record' ? `${versions[index - 1].v} ${versions[index - 1].at} true` : [];
          });
          expect(
            rows.map((one) => one.slice(1, 4).join(' ')),
            about,
          ).toEqual(expected);
          expect(rows.at(-1)[5] === null, about).toBe(versions.at(-1) !== null || hardDeletes === 'new_record');
          for (const [index, [, , , , from, to]] of rows.slice(0, -1).entries()) {
            expect(from <= to && to <= rows[index + 1][4], about).toBe(true);
          }
        }
        expect(new Set(stored.map(([id]) => id)).size, about).toBe(model.versions.size);
        if (strategy !== 'timestamp' && hardDeletes === 'invalidate') {
          const current = (name: string) =>
            project.sql(`select id, v from analytics.${name} where dbt_valid_to is null order by id`);
          expect(await current('snap'), about).toEqual(await current('whole'));
        }
      }
      expect(await project.sql('select count(*) - count(distinct dbt_scd_id) from analytics.snap')).toEqual([['0']]);
      await project.annals('verify');
    },
  );
});
