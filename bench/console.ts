// The time of every kind of page of `annals serve`, and the time and size of `annals site`. The history is a snapshot of
// 1M keys and a report of 60 periods that sums it. The site is written when two periods have changed. The served
// pages have 6 runs, a report with each of the snapshot's rows in two versions, and a ledger of 500,000 entries. They
// are found by following links, so a new one is measured too. Each kind's median is held against 500 ms. Slow parts and
// downloads are timed, and have no limit.
import assert from 'node:assert/strict';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { main } from '../lib/cli/main.js';
import { pageAt } from '../lib/console/answer.js';
import { addressOf } from '../lib/console/frame/address.js';
import { SLOW_PART } from '../lib/console/frame/slow-part.js';
import { PAGES } from '../lib/console/pages/index.js';
import { KEYS, ROUNDS } from './items.js';
import { addLongLedger } from './long-ledger.js';
import { median, timed, type Workbench, withWorkbench } from './workbench.js';

const LIMIT_MS = 500;

const SALES = 'sales: {model: fct_sales, period: month, key: [product], figures: [revenue]}';

const FILES = {
  'dbt_project.yml': 'name: bench',
  'annals.yml': `reports: {${SALES}}`,
  'models/sources.yml': 'sources: [{name: app, tables: [{name: orders}]}]',
  'snapshots/orders.yml': `
    snapshots:
      - name: orders_snapshot
        relation: source('app', 'orders')
        config: {unique_key: id, strategy: check, check_cols: all}`,
  'models/fct_sales.sql': `
    {{ config(materialized='table') }}
    select month, product, sum(amount) as revenue, count(*) filter (where status = 'paid') as paid_orders
    from {{ ref('orders_snapshot') }}
    where dbt_valid_to is null
    group by month, product`,
};

const LARGE_REPORT = {
  'annals.yml': `reports: {${SALES}, lines: {model: fct_lines, period: month, key: [id], figures: [amount]}}`,
  'models/fct_lines.sql': `select id, month, product, amount from {{ ref('orders_snapshot') }} where dbt_valid_to is null`,
};

const SOURCE = `
  create schema app;
  create table app.orders as
  select id, (date '2020-01-01' + id % 60 * interval '1 month')::date as month, 'product ' || id % 199 as product,
    'open' as status, (id % 99991 / 100.0)::numeric(12, 2) as amount
  from generate_series(1, ${KEYS}) as id`;

const SNAPSHOT = '/snapshots/orders_snapshot';

/** A restated period first, so that its pages stand for their kinds. The others are reached only through a form. */
const STARTS = [
  '/reports/sales/periods/2020-01-01',
  '/reports/lines/periods/2020-01-01',
  '/',
  `${SNAPSHOT}/key?part1=101`,
  `${SNAPSHOT}/rows?as_of=2026-01-05`,
  `${SNAPSHOT}/rows?known_at=2026-01-05`,
  `${SNAPSHOT}/rows?as_of=2026-01-03&known_at=2026-01-05`,
  `${SNAPSHOT}/rows?q=product+17`,
  `${SNAPSHOT}/rows?q=123456`,
  `${SNAPSHOT}/rows?q=123456&show=all`,
  `${SNAPSHOT}/rows?sort=amount&order=desc`,
];

interface Measured {
  readonly page: string;
  readonly 'first ms': number;
  readonly 'median ms': number;
  readonly kB: number;
  readonly verdict: 'in time' | 'TOO SLOW' | 'slow part' | 'download';
}

/** Runs a command in this process. `onJson` gets the document that it prints. */
async function annals(
  bench: Workbench,
  argv: readonly string[],
  onJson?: (text: string) => void,
  stop?: AbortSignal,
): Promise<void> {
  let output = '';
  const note = (text: string): void => {
    output += text;
  };
  const terminal = {
    cwd: bench.root,
    env: { HOME: bench.root, ANNALS_DB: bench.url },
    interactive: false,
    color: false,
    interrupted: () => stop ?? new AbortController().signal,
    out: onJson ?? note,
    err: note,
  };
  assert.equal(await main([...argv, '--json'], terminal), 0, output);
}

/** One run on each of these days, after some orders have changed. The archive has a benchmark of its own. */
async function build(bench: Workbench, days: readonly number[], months = 60): Promise<void> {
  for (const day of days) {
    await bench.sql(`
      update app.orders set amount = amount + ${day}, status = case when id % 3 = 0 then 'paid' else status end
      where (id % ${[101, 53, 211, 97][day % 4]} = 0 or id = 60) and id % 60 < ${months}`);
    await annals(bench, ['build', '--at', `2026-01-0${day}T04:00:00Z`, '--archive', 'none']);
  }
  await bench.sql('analyze');
  await bench.database.executeAlone('vacuum');
}

/** Addresses of one kind differ only in values. Each report, a list's last page and a filter of digits is a kind of its own. */
function kindOf({ pathname, searchParams }: URL): string | undefined {
  const route = pageAt(addressOf(pathname))?.route;
  const names = [...searchParams].map(([name, value]) => {
    if (name.endsWith('page')) return Number(value) > 2 ? `${name}=last` : `${name}=next`;
    if (name === 'q' && /^\d+$/.test(value)) return 'q=digits';
    return name === 'format' ? `${name}=${value}` : name;
  });
  const report =
    /^\/reports\/(\w+)/
      .exec(pathname)
      ?.slice(1)
      .map((name) => `(${name})`) ?? [];
  return route && [route, ...report, ...names.sort()].join(' ');
}

/** Measures the first address of each kind. Links are followed from the pages that have no query, or are in `STARTS`. */
async function measurePages(serveUrl: URL): Promise<Measured[]> {
  const addresses = new Map<string | undefined, URL>();
  const add = (href: string): void => {
    const url = new URL(href.replaceAll('&amp;', '&'), serveUrl.origin);
    const kind = kindOf(url);
    // A further search takes the minute that it is given.
    if (kind && !addresses.has(kind) && !url.searchParams.has('search')) addresses.set(kind, url);
  };
  STARTS.forEach(add);
  const slowParts = new Set<string | undefined>();
  const measured: Measured[] = [];
  for (const [kind = '', url] of addresses) {
    const withToken = `${url.href}${url.search ? '&' : '?'}${serveUrl.searchParams}`;
    let [body, isPage] = [Buffer.alloc(0), true];
    const load = async (): Promise<void> => {
      const response = await fetch(withToken);
      body = Buffer.from(await response.arrayBuffer());
      assert.equal(response.status, 200, url.href);
      isPage = !response.headers.has('content-disposition');
      // An explanation that went on would slow the pages after it.
      if (isPage && body.includes('http-equiv="refresh"')) await load();
    };
    const first = await timed(load);
    const isSlowPart = slowParts.has(kind) || url.pathname.endsWith('/why');
    const isExempt = isSlowPart || url.pathname.endsWith('/download');
    const times = isExempt ? [first] : [];
    while (!isExempt && times.length < ROUNDS) times.push(await timed(load));

    const text = isPage ? body.toString() : '';
    for (const [, href = ''] of text.matchAll(SLOW_PART))
      slowParts.add(kindOf(new URL(href.replaceAll('&amp;', '&'), url)));
    const isFollowed = ![...url.searchParams.keys()].some((name) => /(page|sort|q|as_of|known_at)$/.test(name));
    for (const [, href = ''] of isFollowed ? text.matchAll(/<a [^>]*href="(\/[^"]*)"/g) : []) add(href);
    const inTime = median(times) <= LIMIT_MS ? 'in time' : 'TOO SLOW';
    const verdict = !isExempt ? inTime : isSlowPart ? 'slow part' : 'download';
    measured.push({
      page: kind,
      'first ms': first,
      'median ms': median(times),
      kB: Math.round(body.length / 1000),
      verdict,
    });
  }
  return measured.sort((one, other) => (one.page < other.page ? -1 : 1));
}

async function measureServer(bench: Workbench): Promise<void> {
  const stop = new AbortController();
  let served: Promise<void> | undefined;
  const announcement = await new Promise<string>((resolve, reject) => {
    served = annals(bench, ['serve', '--port', '0'], resolve, stop.signal).catch(reject);
  });
  try {
    const measured = await measurePages(new URL(JSON.parse(announcement).url));
    console.table(measured);
    const count = (verdict: Measured['verdict']): number => measured.filter((one) => one.verdict === verdict).length;
    console.log(`${count('in time')} kinds of page answer within ${LIMIT_MS} ms, and ${count('TOO SLOW')} do not.`);
    const missed = PAGES.filter(({ route }) => !measured.some(({ page }) => page.split(' ')[0] === route));
    if (missed.length > 0) console.log(`No link led to: ${missed.map(({ route }) => route).join(', ')}`);
  } finally {
    stop.abort();
    await served;
  }
}

async function measureSite(bench: Workbench): Promise<void> {
  const folder = join(bench.root, 'site');
  const ms = await timed(() => annals(bench, ['site', '--out', folder]));
  const sizes = readdirSync(folder)
    .filter((name) => name.endsWith('.html'))
    .map((name) => statSync(join(folder, name)).size / 1000);
  const [total, largest] = [sizes.reduce((sum, size) => sum + size), Math.max(...sizes)].map(Math.round);
  console.log(
    `annals site: ${(ms / 1000).toFixed(1)} s for ${sizes.length} pages, ${total} kB, the largest ${largest} kB.`,
  );
}

await withWorkbench(async (bench) => {
  bench.write(FILES);
  await bench.sql(SOURCE);
  await build(bench, [1, 2], 2);
  await measureSite(bench);

  await build(bench, [3, 4]);
  bench.write(LARGE_REPORT);
  await build(bench, [5]);
  for (const report of ['sales', 'lines']) {
    await annals(bench, ['approve', report, '2020-01-01', 'latest', '--archive', 'none']);
  }
  await addLongLedger(bench);
  await build(bench, [6]);
  await measureServer(bench);
});
