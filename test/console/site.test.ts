import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runPage } from '../../lib/console/pages/runs/run.js';
import { CURRENT_SALES, salesProject, totals } from '../support/reports.js';
import { plainText, textOf } from './reader.js';

const read = (folder: string, file: string) => readFileSync(join(folder, file), 'utf8');

/** The text of a page and of those that its first list goes on in. */
function allPagesFrom(folder: string, file: string | undefined): string {
  if (!file) return '';
  const document = read(folder, file);
  return (
    plainText(document) + allPagesFrom(folder, /(?:href="([^"]*)"|aria-disabled="true")>Next</.exec(document)?.[1])
  );
}

test('every period has its page, and long lists go on in further files', async () => {
  const project = await salesProject(
    totals(`
      select 'big' as month, 'item ' || n as item, amount from generate_series(1, 520) as n, ${CURRENT_SALES} and id = 1
      union all
      select 'a' || n, 'tea', 1 from generate_series(1, 40) as n`),
  );
  await project.build();
  await project.annals('approve', 'sales', 'big', '1');
  await project.sql('update app.sales set amount = 11 where id = 1');
  await project.build();

  const { folder, pages } = await project.annals('site');
  for (let id = 1; id <= 40; id++) expect(pages).toContain(`reports--sales--periods--a${id}.html`);
  const changed = allPagesFrom(folder, 'reports--sales--periods--big.html').match(/item \d+/g);
  expect(new Set(changed).size).toBe(520);
  expect(textOf(folder, '/attention/waiting').match(/a\d+ sales/g)).toHaveLength(40);

  for (const page of pages) {
    const document = read(folder, page);
    const targets = [...document.matchAll(/ href="([^"#]+)/g)].map(([, target]) => target);
    expect(
      targets.filter((target) => !pages.includes(target)),
      page,
    ).toEqual([]);
    expect(document, page).not.toMatch(/<form|<script|class="slow"/);
  }
});

test('a page past the limit says so, a failed run never is, and a large graph is drawn in part', async () => {
  const views = Array.from({ length: 130 }, (_, index) => [`models/view_${index}.sql`, 'select 1 as one']);
  const project = await salesProject({
    ...Object.fromEntries(views),
    'models/broken.sql': "select 'nought'::integer as one",
  });
  await project.attempt('--select', 'broken');
  await project.build('--select', '+totals+');
  await project.build('--select', '+totals+');
  await project.sql("update annals.runs set started_at = now() - interval '1 year' where status = 'error'");
  const { sitePages } = runPage;
  Object.assign(runPage, { sitePages: 1 });
  onTestFinished(() => void Object.assign(runPage, { sitePages }));

  const { stdout } = await project.cli('site');
  const folder = join(project.root, '.annals/site');
  expect(stdout).toContain('Left out 1 page of a large history');
  const targets = [...read(folder, 'runs.html').matchAll(/<th scope="row"><a href="([^"]*)"/g)];
  expect(targets.map(([, file]) => plainText(read(folder, file)))).toEqual([
    expect.stringContaining('sales_snapshot'),
    expect.stringContaining('annals serve shows it'),
    expect.stringContaining('nought'),
  ]);
  const graph = textOf(folder, '/project/graph');
  expect(graph).toContain('Only the table has 131 nodes that lead to no snapshot or report');
  expect(graph.match(/view_\d+/g)).toHaveLength(130);
});

test('a table that cannot be read costs only its own pages, and fails the command', async () => {
  const project = await salesProject();
  await project.build();
  await project.annals('approve', 'sales', 'jan', '1');
  await project.sql('update app.sales set amount = 1');
  await project.build();
  const [[table]] = await project.sql(
    "select schema_name || '.' || table_name from annals.tables where kind = 'report'",
  );
  await project.sql(`drop table ${table} cascade`);

  const { status, stdout, stderr } = await project.cli('site', '--json');
  expect([status, stderr]).toEqual([1, expect.stringContaining('The report sales could not be read')]);
  const { folder } = JSON.parse(stdout);
  expect(textOf(folder, '/')).toContain('does not exist');
  expect(textOf(folder, '/runs')).toContain('Succeeded');
});
