import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { snapshotOf } from '../support/project.js';
import { CURRENT_SALES, incomeStory, JANUARY, salesProject, totals } from '../support/reports.js';
import { describeWithChromium, rowsIn, useBrowser } from './reader.js';

const PHONE = { viewport: { width: 320, height: 640 } };

/** With everything unfolded: how far the page scrolls sideways, and the labels that leave their chart's card. */
function overflowOf(page: Page) {
  return page.evaluate(() => {
    for (const details of document.querySelectorAll('details')) details.open = true;
    const labels = [...document.querySelectorAll('figure text')].filter((text) => {
      const [own, card] = [text, text.closest('figure')].map((element) => element.getBoundingClientRect());
      return own.left < card.left || own.right > card.right;
    });
    const { scrollWidth, clientWidth } = document.documentElement;
    return { page: scrollWidth - clientWidth, labels: labels.map((text) => text.textContent) };
  });
}

/** The words that a shell hands to annals for a command line. */
function wordsOf(line: string): string[] {
  const script = `annals() { printf '%s\\0' "$@"; }\n${line}`;
  return execFileSync('sh', ['-c', script], { encoding: 'utf8' }).split('\0').slice(0, -1);
}

describeWithChromium('the site in a browser', () => {
  const open = useBrowser();

  test('tells the income story to a reader with only a keyboard, in light and dark and on a phone', async () => {
    const story = await incomeStory();
    await story.annals('approve', 'income', JANUARY, '1', '--by', 'finance', '--comment', 'As closed');
    const { index, folder, pages } = await story.annals('site');
    const { page, complaints } = await open(index);
    const tabTo = async (text: string) => {
      for (let presses = 0; presses < 40; presses++) {
        await page.keyboard.press('Tab');
        if ((await page.locator(':focus').textContent()) === text) return;
      }
      throw new Error(`The keyboard does not reach ${text}`);
    };

    expect(await rowsIn(page.locator('#reports'))).toEqual([
      [JANUARY, 'restated', '600', '406', '3', '10 Feb 2022, 08:00'],
    ]);
    expect(await rowsIn(page.locator('#jobs'))).toEqual([['nightly', 'cron(0 2 * * ? *)', 'build', 'not yet']]);
    expect(await rowsIn(page.locator('#graph'))).toContainEqual(['stg_costs', 'view model', 'costs_snapshot']);
    expect(await page.locator('#graph svg a').count()).toBe(3);
    await tabTo(JANUARY);
    expect(await page.locator(':focus').evaluate((link) => getComputedStyle(link).outlineWidth)).toBe('2px');
    await page.keyboard.press('Enter');
    await page.waitForURL(/january/);

    await tabTo('These figures as a table');
    await page.keyboard.press('Enter');
    expect(await page.locator('#figures table').isVisible()).toBe(true);
    expect(await rowsIn(page.locator('#figures'))).toEqual([
      ['Sum of all rows', '600', '400', '406'],
      ['books', '300', '200', '202'],
      ['clothing', '100', '50', '52'],
      ['electronics', '200', '150', '152'],
    ]);
    const chart = page.getByRole('img', { name: /^clothing: 100 in version 1, approved; 50 in version 2/ });
    const [first, second, third] = await Promise.all(
      (await chart.locator('circle').all()).map((dot) => dot.boundingBox()),
    );
    expect(first.y < third.y && third.y < second.y && first.x < second.x && second.x < third.x).toBe(true);
    expect(await chart.locator('.approved').allTextContents()).toEqual(['v1 ✓']);

    const why = page.locator('#why');
    expect(await rowsIn(why.getByLabel('Waterfall', { exact: true }))).toEqual([
      ['income', '600', '-200', '+6', '406'],
    ]);
    const bars = await Promise.all((await why.locator('svg rect').all()).map((bar) => bar.boundingBox()));
    expect(bars.map(({ width }) => Math.round((600 * width) / bars[0].width))).toEqual([600, 200, 6, 406]);
    expect(await rowsIn(why.getByLabel('Changed rows'))).toContainEqual([
      'books',
      'income',
      '300',
      '202',
      '-98',
      '-100',
      '+2',
    ]);
    expect(await why.textContent()).toContain('Junkuary 2022 → January 2022');
    expect(await why.locator('del').textContent()).toContain('cost + tax as final_cost');
    expect(await page.locator('#approvals').textContent()).toMatch(/finance approved version 1[\s\S]*As closed/);
    expect(await page.locator('#approve').textContent()).toBe("annals approve income 'January 2022' 3");

    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect([light, await paper()]).toEqual(['rgb(250, 249, 246)', 'rgb(21, 24, 27)']);

    await page.setViewportSize(PHONE.viewport);
    const changed = why.getByLabel('Changed rows');
    await changed.evaluate((box) => box.scrollTo(box.scrollWidth, 0));
    expect((await changed.locator('tbody th').first().boundingBox()).x).toBeGreaterThan(0);
    for (const name of pages) {
      await page.goto(pathToFileURL(join(folder, name)).href);
      expect(await overflowOf(page), name).toEqual({ page: 0, labels: [] });
      const broken = await page
        .locator('a')
        .evaluateAll(
          (links, files) =>
            links
              .map((link) => link.getAttribute('href'))
              .filter((target) => !files.includes(target) && !document.getElementById(target.slice(1))),
          pages,
        );
      expect(broken, name).toEqual([]);
    }
    expect(complaints).toEqual([]);
  });

  test("keeps users' text as text, in pages, file names and the command to approve", async () => {
    const markup = `"'></title></svg></pre><script>alert(1)</script><img src=x onerror=alert(2)>&amp;`;
    const periods = [
      markup,
      "it's $(echo a) `echo b` $HOME !1 \\",
      '../up',
      '--json',
      'a\nb\u202e',
      'Q1',
      'q1',
      '',
      null,
    ];
    const column = '<b id=x>&';
    const project = await salesProject({
      ...snapshotOf('sales', { unique_key: 'item', strategy: 'check', check_cols: 'all' }),
      ...totals(`select month, item, amount as "${column}" from ${CURRENT_SALES} and item <> $text$${markup}$text$`),
    });
    const rows = [...periods, markup].map((month, id) => ({ id, month, item: `${id} ${markup}`, amount: id }));
    await project.sql(`
      truncate app.sales;
      insert into app.sales select * from json_populate_recordset(null::app.sales, $rows$${JSON.stringify(rows)}$rows$)`);
    await project.build();
    await project.annals('approve', 'sales', markup, '1', '--by', markup, '--comment', markup);
    await project.sql('update app.sales set amount = amount + 1');
    project.write(
      totals(`select month, item, amount * 2 as "${column}" from ${CURRENT_SALES} and item <> $text$${markup}$text$`),
    );
    await project.build();

    const { index, folder, pages } = await project.annals('site');
    expect(pages.filter((name: string) => /^report-sales--[a-z0-9-]+\.html$/.test(name))).toHaveLength(periods.length);
    const { page, complaints } = await open(index, PHONE);
    const approved = new Map<string, unknown>();
    for (const name of pages) {
      await page.goto(pathToFileURL(join(folder, name)).href);
      expect(await page.locator('script, img, #x, [onerror]').count(), name).toBe(0);
      expect(await overflowOf(page), name).toEqual({ page: 0, labels: [] });
      if (!name.includes('--')) continue;
      const title = await page.locator('h1').textContent();
      const { period, version } = await project.annals(...wordsOf(await page.locator('#approve').textContent()));
      approved.set(title, [...period, version]);
      if (title !== markup) continue;
      expect(await page.title()).toBe(`${markup} · sales · shop`);
      expect(await page.locator('#approvals q').textContent()).toBe(markup);
      expect(await page.locator('#why ins').textContent()).toContain(markup);
      expect(await page.getByRole('img', { name: `0 ${markup}: 0 in version 1` }).count()).toBe(1);
    }
    const titles = [...periods.slice(0, 4), 'a\nb\\u202e', 'Q1', 'q1', '(empty)', '(null)'];
    expect(approved).toEqual(new Map(titles.map((title, at) => [title, [periods[at], 2]])));
    expect(complaints).toEqual([]);

    // Were markup ever to get through, the policy would stop it.
    await page.evaluate(() => {
      document.body.append(Object.assign(document.createElement('script'), { text: 'document.title = "ran"' }));
    });
    expect(await page.title()).not.toBe('ran');
    await expect.poll(() => complaints.join()).toContain('Content Security Policy');
  });
});
