import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import type { Json } from '../cloud-assembly.js';
import type { Deployment } from '../deployment.js';
import type { Injector } from './injector.js';

const CSV = 'seeds/signed_off.csv';

/** `daily_totals` appends on every run, so it shows a node that ran twice or not at all. */
export const STORY_PROJECT = {
  'dbt_project.yml': 'name: shop',
  'annals.yml': `
    jobs:
      nightly: {schedule: "cron(0 4 * * ? *)", threads: 1}
      audit: {schedule: "cron(0 5 ? * SUN *)", command: verify}
    reports:
      revenue: {model: monthly, period: month, approvals: signed_off}`,
  'models/sources.yml': 'sources: [{name: app, tables: [{name: orders}, {name: prices}]}]',
  'seeds/taxes.csv': 'factor\n2\n',
  'snapshots/all.yml': `
    snapshots:
      - name: orders_snapshot
        relation: source('app', 'orders')
        config: {unique_key: id, strategy: timestamp, updated_at: updated_at}
      - name: prices_snapshot
        relation: source('app', 'prices')
        config: {unique_key: item, strategy: check, check_cols: all, hard_deletes: new_record}`,
  'models/daily_totals.sql': `{{ config(materialized='incremental', full_refresh=false) }}
    select count(*) as versions from {{ ref('orders_snapshot') }}`,
  'models/monthly.sql': `{{ config(materialized='table') }}
    select month, sum(amount * price * factor) as revenue
    from {{ ref('orders_snapshot') }} as o join {{ ref('prices_snapshot') }} as p using (item), {{ ref('taxes') }}
    where o.dbt_valid_to is null and p.dbt_valid_to is null group by month`,
};

export interface Delivery {
  /** Sends each schedule's event twice at once, and again after the sources have changed. */
  readonly duplicates?: boolean;
  /** Leaves a run too little time, so that the state machine must finish it. */
  readonly shortOfTime?: boolean;
}

/** Three nights and an audit, each event retried as Lambda or a caller would until it is answered. */
export async function playStory(
  aws: Deployment,
  { attempt, injections }: Injector,
  { duplicates, shortOfTime }: Delivery,
) {
  async function deliver<T>(name: string, send: () => Promise<T>): Promise<T> {
    for (;;) {
      const answer = await attempt(name, send);
      if (answer) return answer;
    }
  }

  async function run(name: string, event: Json) {
    const send = async (requestId: string) => aws.invoke(event, { requestId });
    if (shortOfTime) {
      await deliver(name, () => aws.invoke(event, { requestId: name, timeoutMs: 2 }));
      expect(await deliver(name, () => aws.playExecution())).toMatchObject({ ending: 'Succeed' });
    }
    if (!duplicates) return deliver(name, () => send(name));
    return deliver(name, async () => {
      const copies = [send(name), send(`${name}-copy`)];
      await Promise.allSettled(copies);
      return (await Promise.all(copies))[0];
    });
  }

  async function night(day: number, changes: string) {
    const eventOn = (date: number) => aws.scheduledEvent('nightly', `2027-03-0${date}T04:00:00Z`);
    await aws.sql(changes);
    if (duplicates && day > 1) await deliver(`late-${day}`, () => aws.invoke(eventOn(day - 1)));
    let { nodes } = await run(`night-${day}`, eventOn(day));
    // When the approvals stay out of reach, that node fails rather than hold up the snapshots, and someone runs it again.
    for (let again = 1; failures(nodes).join() === 'signed_off approvals_unreachable'; again++) {
      expect(injections.length).toBeGreaterThan(again);
      const event = { select: ['signed_off'], runKey: `again-${day}-${again}` };
      ({ nodes } = await deliver(`night-${day}`, () => aws.invoke(event)));
    }
    expect(failures(nodes), JSON.stringify([nodes, injections.slice(-3)])).toEqual([]);
  }

  async function decide(requestKey: string, decision: Json) {
    const reply = await deliver(requestKey, async () => {
      const answer = await aws.post({ report: 'revenue', requestKey, ...decision });
      if (answer.status >= 500) throw new Error(answer.body.error.message);
      return answer;
    });
    expect(reply, JSON.stringify(reply)).toMatchObject({ status: 200 });
  }

  // As a deployment would, without the seconds that a synth takes.
  const code = aws.cloud().ofType('Lambda::Function');
  const asset = aws.cloud().assetOf(code.find(({ ref }) => ref === aws.outputs.RunFunctionName) as Json);
  const csv = join(asset, 'project', CSV);
  rmSync(csv, { force: true });

  await night(
    1,
    `create schema app;
    create table app.prices (item text, price numeric);
    create table app.orders (id int, month text, item text, amount int, updated_at timestamp);
    insert into app.prices values ('tea', 2), ('jam', 3), ('rye', 4);
    insert into app.orders values (1, 'jan', 'tea', 1, '2026-01-05'), (2, 'feb', 'jam', 2, '2026-02-05')`,
  );
  await decide('approve', { action: 'approve', period: 'jan', version: 1 });
  mkdirSync(dirname(csv), { recursive: true });
  writeFileSync(csv, 'month,correct_version,comment\nfeb,1,Closed\njan,2,Restated\n');
  await night(
    2,
    `update app.orders set amount = 5, updated_at = '2026-03-02' where id = 1;
    delete from app.prices where item = 'rye'`,
  );
  await decide('revoke', { action: 'revoke', period: 'feb' });
  await night(
    3,
    `alter table app.orders add note text;
    insert into app.orders values (3, 'jan', 'jam', 1, '2026-03-03', 'late');
    update app.prices set price = 7 where item = 'jam'`,
  );
}

function failures(nodes: Json[]): string[] {
  return nodes.filter(({ error }) => error).map(({ name, error }) => `${name} ${error.code}`);
}

/** Runs the audit undisturbed, and gives all that the story left. A run's key stands for its clock, a table's name for its id. */
export async function outcomeOf(aws: Deployment) {
  aws.gateway.intercept(undefined);
  // It comes days later, when a dead invocation's claim on its events has gone stale.
  await aws.sql("update annals.outbox set held_at = held_at - interval '4 days'", 'run');
  const { status, nodes, warnings } = await aws.fire('audit', '2027-03-07T05:00:00Z');
  const rows = async (query: string) => (await aws.sql(query, 'reader')).map((row) => row.join(' ')).sort();
  const time = (column: string) =>
    `coalesce((select key from annals.runs where clock = ${column}::timestamptz), ${column}::text)`;
  const validity = `${time('dbt_valid_from')}, ${time('dbt_valid_to')}, annals_opened_by, annals_closed_by`;
  const names = new Map((await aws.sql('select id, name from annals.tables', 'reader')) as [string, string][]);
  const keys = await aws.archiveKeys();
  return {
    audit: { status, warnings, nodes: nodes.map(({ status, warnings, error }: Json) => ({ status, warnings, error })) },
    orders: await rows(`select id, amount, note, dbt_scd_id, ${validity} from analytics.orders_snapshot`),
    prices: await rows(`select item, price, dbt_is_deleted, ${validity} from analytics.prices_snapshot`),
    totals: await rows('select versions, annals_opened_by from analytics.daily_totals'),
    report: await rows('select month, version, revenue, correct_version from analytics_history.revenue'),
    batches: await rows(`
      select name, number, batches.kind, runs.key, opened, closed, superseded
      from annals.batches join annals.tables on tables.id = table_id join annals.runs on runs.id = run_id`),
    unfinished: await rows("select key from annals.runs where status = 'running'"),
    pending: await rows("select source from annals.archive_queue union all select 'events' from annals.outbox"),
    // The journal has an entry for each time that it was written to, which verify has checked.
    archive: keys
      .filter((key) => !key.includes('/journal/'))
      .map((key) => key.replace(/[\da-f]{64}/, '').replace(/[\da-f-]{36}/, (id) => names.get(id) ?? id))
      .sort(),
    approvals: (await aws.approvalItems()).map(({ sequence, action, period, version, digest, by, verified, comment }) =>
      [sequence, action, period, version, digest, by, verified, comment].join(' '),
    ),
    mirrored: await rows('select count(*) from annals.approvals'),
    // An event may be sent twice.
    events: [
      ...new Set(
        aws.events
          .filter(({ type }) => type !== 'failed')
          .map(({ type, detail }) => [type, detail.node, detail.period, detail.version].join(' ')),
      ),
    ].sort(),
  };
}
