import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { snapshotOf } from '../support/project.js';
import { CURRENT_SALES, incomeStory, JANUARY, salesProject, salesReport, totals } from '../support/reports.js';
import { describeWithChromium, useBrowser } from './reader.js';

const PHONE = { width: 390, height: 800 };
const SMALL_PHONE = { width: 320, height: 640 };

const SOUND = { sideways: 0, leaving: [], injected: 0 };

/** An explanation also stands whole in its review, so its own file has nothing more to check. */
const withoutExplanations = (pages: string[]) => pages.filter((name) => !name.includes('--why'));

/**
 * A page's title and, with everything unfolded: how far it scrolls sideways, what leaves its card or breaks within a
 * figure, and how many elements came from users' text.
 */
async function inspect(page: Page, file: string) {
  await page.goto(pathToFileURL(file).href);
  return page.evaluate(() => {
    for (const details of document.querySelectorAll('details')) details.open = true;
    const leaving = [...document.querySelectorAll('figure text, .tiles data, .stacks data')].filter((part) => {
      const [own, card] = [part, part.closest('figure, .tiles > div, .scroll')].map((one) =>
        one.getBoundingClientRect(),
      );
      return own.width > 0 && (own.left < card.left || own.right > card.right || part.getClientRects().length > 1);
    });
    const { scrollWidth, clientWidth } = document.documentElement;
    return {
      title: document.querySelector('h1').textContent,
      sideways: scrollWidth - clientWidth,
      leaving: leaving.map((part) => part.textContent),
      injected: document.querySelectorAll('script, img, #x, [onerror]').length,
    };
  });
}

describeWithChromium('the site in a browser', () => {
  const open = useBrowser();

  test('leads a reader with only a keyboard to a restatement, in light and dark and on a small phone', async () => {
    const story = await incomeStory();
    await story.annals('approve', 'income', JANUARY, '1', '--by', 'finance', '--comment', 'As closed');
    const { index, folder, pages } = await story.annals('site');
    const { page, complaints } = await open(index);
    for (let presses = 0; presses < 30; presses++) {
      await page.keyboard.press('Tab');
      if ((await page.locator(':focus').textContent()) === JANUARY) break;
    }
    expect(await page.locator(':focus').evaluate((link) => getComputedStyle(link).outlineWidth)).toBe('2px');
    await page.keyboard.press('Enter');
    await page.waitForURL(/january/);
    expect(await page.locator('main').textContent()).toMatch(/Junkuary 2022[\s\S]*cost \+ tax as final_cost/);

    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: 'dark' });
    expect([light, await paper()]).toEqual(['rgb(246, 247, 249)', 'rgb(17, 21, 26)']);

    await page.setViewportSize(SMALL_PHONE);
    for (const name of withoutExplanations(pages))
      expect(await inspect(page, join(folder, name)), name).toMatchObject(SOUND);
    expect(complaints).toEqual([]);
  });

  test("keeps users' text as text and large figures whole, at 390 pixels", async () => {
    const markup = `"'></title></svg></pre><script>alert(1)</script><img src=x onerror=alert(2)>&amp; href="a.html $&`;
    const periods = [markup, '../up', 'a\nb\u202e', '', null];
    const column = '<b id=x>&';
    const model = (factor: number) =>
      totals(
        `select month, item, amount * ${factor} * 1234567890123.45 as "${column}" from ${CURRENT_SALES} and item <> $text$${markup}$text$`,
      );
    const project = await salesProject({
      ...snapshotOf('sales', { unique_key: 'item', strategy: 'check', check_cols: 'all' }),
      ...salesReport({ period: 'month', key: 'item', figures: [column] }),
      ...model(1),
      'models/broken.sql': `select $text$${markup}$text$::integer as one`,
    });
    const rows = periods.map((month, id) => ({ id, month, item: `${id} ${markup}`, amount: id + 1 }));
    await project.sql(`
      truncate app.sales;
      insert into app.sales select * from json_populate_recordset(null::app.sales, $rows$${JSON.stringify(rows)}$rows$)`);
    await project.attempt();
    await project.annals('approve', 'sales', markup, '1', '--by', markup, '--comment', markup);
    await project.sql('update app.sales set amount = amount + 1');
    project.write(model(2));
    await project.attempt();

    const { index, folder, pages } = await project.annals('site');
    const { page, complaints } = await open(index, { viewport: PHONE });
    const titles = [];
    for (const name of withoutExplanations(pages)) {
      const { title, ...faults } = await inspect(page, join(folder, name));
      expect(faults, name).toEqual(SOUND);
      titles.push(title);
    }
    expect(titles).toEqual(expect.arrayContaining([markup, '../up', 'a\nb\\u202e', '(empty)', '(no value)']));
    expect(complaints).toEqual([]);

    // Were markup ever to get through, the policy would stop it.
    await page.evaluate(() => {
      document.body.append(Object.assign(document.createElement('script'), { text: 'document.title = "ran"' }));
    });
    expect(await page.title()).not.toBe('ran');
    await expect.poll(() => complaints.join()).toContain('Content Security Policy');
  });
});
