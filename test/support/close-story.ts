import { readFileSync } from 'node:fs';
import type { BrowserContextOptions } from 'playwright-core';
import readXlsx from 'read-excel-file/node';
import { expect, onTestFinished } from 'vitest';
import { launchChromium } from './browser.js';
import { type Files, snapshotOf } from './project.js';

const REPORT = {
  model: 'monthly',
  period: 'month',
  key: 'region',
  approvers: ['controller@example.com', 'cfo@example.com'],
  quorum: 2,
};

export const CLOSE_FILES: Files = {
  ...snapshotOf('sales', { unique_key: 'id', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' }),
  'models/monthly.sql': `
    select month, region, sum(amount) as revenue
    from {{ ref('sales_snapshot') }} where dbt_valid_to is null group by 1, 2`,
  'annals.yml': JSON.stringify({ reports: { revenue: REPORT, board: REPORT } }),
};

/** The console must have this one among its viewers. */
export const CLOSE_VIEWER = 'auditor@example.com';

interface Stage {
  /** Of a console on a project of `CLOSE_FILES`, whose people sign in at `startIssuer`. */
  readonly origin: string;
  /** Runs a script in a database that has an empty schema `app`, and gives its last rows. */
  sql(script: string): Promise<readonly (readonly unknown[])[]>;
  build(): Promise<unknown>;
  readonly browserOptions?: BrowserContextOptions;
}

/** Two approvers close January at one browser, a late invoice restates it, and an auditor looks. */
export async function closeTheMonth({ origin, sql, build, browserOptions }: Stage) {
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage(browserOptions);
  /** Refusals of the security policy, failed requests and dialogs. */
  const complaints: string[] = [];
  page.on('console', (message) => complaints.push(message.text()));
  page.on('dialog', (dialog) => complaints.push(dialog.message()));

  const january = `${origin}/reports/revenue/periods/2026-01-01`;
  const press = (name: string) => page.getByRole('button', { name, exact: true }).click();
  const signIn = async (login: string, address: string) => {
    await page.goto(address);
    await page.getByLabel('Login').fill(login);
    await press('Log in');
    await page.waitForURL(address);
  };
  const signOut = async () => {
    await press('Sign out');
    await page.getByRole('heading', { name: 'You are signed out' }).waitFor();
  };
  const decide = async (button: string, comment: string) => {
    await page.getByLabel('Comment').first().fill(comment);
    const loaded = page.waitForEvent('load');
    await press(button);
    await loaded;
    return page.getByRole('status').innerText();
  };
  const approved = () => sql('select region, revenue::text from analytics_history.revenue_approved order by 1');
  const asClosed = [
    ['North', '100'],
    ['South', '30'],
  ];

  await sql(`
    create table app.sales (id int primary key, month date, region text, amount int);
    insert into app.sales values (1, '2026-01-01', 'North', 100), (2, '2026-01-01', 'South', 30)`);
  await build();

  const comment = 'Tied to the <script>alert("bank")</script> statement, für März & co';
  await signIn('controller', `${origin}/close/2026-01`);
  const signed = await decide('Sign the ticked reports', comment);
  expect(signed).toMatch(/of board .* awaits cfo@example.com.* of revenue .* awaits cfo@example.com/);
  expect(await approved()).toEqual([]);
  await signOut();

  await signIn('cfo', january);
  expect(await page.locator('main').innerText()).toContain(comment);
  expect(await decide('Approve version 1', 'Closed')).toContain('is now the correct one');
  expect(await approved()).toEqual(asClosed);

  await sql("insert into app.sales values (3, '2026-01-01', 'South', 7)");
  await build();
  await page.goto(january);
  await page.getByText('Version 2 differs from the approved one').waitFor();
  // The explanation arrives after its page, and names the input that changed.
  await page.locator('.slow').getByText('sales_snapshot').first().waitFor();
  expect(await decide('Reject version 2', 'This belongs in February')).toContain('is rejected by cfo@example.com');
  expect(await approved()).toEqual(asClosed);
  await signOut();

  await signIn('auditor', `${january}/rows`);
  const downloading = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Excel' }).click();
  const [sheet] = await readXlsx(readFileSync(await (await downloading).path()));
  expect(sheet.data).toContainEqual(expect.arrayContaining(['South', 37]));
  await page.goto(january);
  expect(await page.getByLabel('Comment').count()).toBe(0);

  const events = await sql("select body from annals.approvals where report = 'revenue' order by sequence");
  expect(events.map(([body]) => JSON.parse(String(body)))).toMatchObject([
    { action: 'sign', version: 1, by: 'controller@example.com', verified: true, subject: 'controller', comment },
    { action: 'approve', version: 1, by: 'cfo@example.com', verified: true, subject: 'cfo' },
    { action: 'reject', version: 2, by: 'cfo@example.com', verified: true },
  ]);
  expect(complaints).toEqual([]);

  // The session ends while a page is open. Its filter must still get through the issuer, and back.
  await page.goto(`${origin}/snapshots/sales_snapshot/rows`);
  await page.context().clearCookies({ name: /annals_session/ });
  await page.locator('main form[method=get] button').first().click();
  await page.waitForURL(/\/rows\?/);
  await page.getByRole('cell', { name: 'North' }).waitFor();
  expect(complaints.join()).not.toContain('form-action');
}
