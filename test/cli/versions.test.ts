import { expect, it } from 'vitest';
import { inCalendarOrder } from '../../lib/reports/read/calendar-order.js';
import { textOf } from '../console/reader.js';
import { salesProject } from '../support/reports.js';

it('lists every report with its months in order, for a terminal, a spreadsheet and the site', async () => {
  const project = await salesProject();
  await project.sql("update app.sales set month = (array['January 2024', 'April 2024', 'February 2024'])[id]");
  await project.build();
  await project.annals('approve', 'sales', 'April 2024', '1', '--by', 'Zoë');

  expect((await project.cli('versions')).stdout).toMatch(/^sales\n.*January.*February.*April/s);
  expect((await project.annals('versions')).reports).toEqual([await project.annals('versions', 'sales')]);
  expect((await project.cli('versions', '--csv', '--bom')).stdout.split('\n')).toEqual([
    '\ufeffreport,period,version,recorded (UTC),cause,rows,label,status',
    expect.stringMatching(/^sales,January 2024,1,2024-03-01 00:00:00,first,1,.*,awaiting approval$/),
    expect.stringMatching(/^sales,February 2024,/),
    expect.stringMatching(/^sales,April 2024,.*,approved by Zoë$/),
    '',
  ]);
  expect(textOf((await project.annals('site')).folder, '/reports/sales')).toMatch(/April.*February.*January/s);
  expect(await project.cli('approve', 'sales', 'April 2024')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('needs a period and a version'),
  });
});

it.each([
  [
    ['Jan-23', 'Dec-22', 'Feb-22'],
    ['Feb-22', 'Dec-22', 'Jan-23'],
  ],
  [
    ['2022-10', '2022-9'],
    ['2022-9', '2022-10'],
  ],
  [['January 2022', 'Junkuary 2022'], undefined],
  [['north', 'south'], undefined],
])('puts %j in the order %j', (names, expected) => {
  const periods = names.map((name) => ({ id: name, values: [name], spellings: [] }));
  expect(inCalendarOrder(periods)?.map(({ id }) => id)).toEqual(expected);
});
