import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { expect, it } from 'vitest';
import writeXlsxFile from 'write-excel-file/node';
import { typeCells } from '../../lib/files/cells/type-cells.js';
import { readTable } from '../../lib/files/table/read-table.js';
import { writeWorkbook } from '../../lib/files/workbook/write-workbook.js';

const SHEET = 'xl/worksheets/sheet1.xml';
const read = (bytes: Uint8Array, sheet?: string) => readTable(bytes, { file: 'f.xlsx', use: 'transfer', sheet });

/** A workbook with the header `a`, `b`, and this XML below it. */
async function withRows(xml: string): Promise<Uint8Array> {
  const parts = unzipSync(await writeWorkbook(['a', 'b'], [], []));
  parts[SHEET] = strToU8(strFromU8(parts[SHEET]).replace('</sheetData>', `${xml}</sheetData>`));
  return zipSync(parts, { level: 1 });
}

it('writes a number or a date only where that is exact, and reads every value back', async () => {
  const header = ['code', 'amount', 'day', 'at'];
  const rows = [
    ['0100', '1200.5', '2026-01-31', '2026-01-31 08:00:00'],
    ['=1+1', '12345678901234567.89', '1850-01-01', '2026-02-01 00:00:00'],
    [' a\u0001_x0041_\n', '-0.000001', '1904-03-01', '2026-01-31 23:59:59.123456'],
  ];
  const bytes = await writeWorkbook(header, ['text', 'numeric', 'date', 'timestamp without time zone'], rows);
  expect(await read(bytes)).toMatchObject({ header, rows });
  const sheet = strFromU8(unzipSync(bytes)[SHEET]);
  const notText = [...sheet.matchAll(/<c r="(\w+)"([^>]*)>/g)].filter(([, , rest]) => !rest.includes('t="s"'));
  expect(notText.map(([, address]) => address)).toEqual(['B2', 'C2', 'D2', 'D3', 'B4', 'C4']);
  expect(sheet).not.toContain('<f>');
});

it("reads a formula's result without its noise, and an error as its text", async () => {
  const cells = '<c r="A4"><f>0.1+0.2</f><v>0.30000000000000004</v></c><c r="B4" t="e"><v>#DIV/0!</v></c>';
  expect(await read(await withRows(`<row r="4">${cells}</row>`))).toMatchObject({
    rows: [['0.3', '#DIV/0!']],
    lines: [4],
  });
});

it.each([
  ['a formula without a result', () => '<row r="2"><c r="B2"><f>1+1</f><v/></c></row>', /f.xlsx:2: .*cell B2/],
  ['a cell far out', () => '<row r="900000"><c r="XFD900000"><v>1</v></c></row>', /20 million cells/],
  ['too much XML', () => ' '.repeat(64 * 1024 * 1024), /Unpacked, .* 64 MiB/],
])('refuses %s', async (_, xml, message) => {
  await expect(read(await withRows(xml()))).rejects.toThrow(message);
});

it('reads the only sheet with a table, or the one that is named', async () => {
  const notes = { sheet: 'Notes', data: [['See the next sheet']] };
  const [january, february] = ['Jan', 'Feb'].map((sheet) => ({
    sheet,
    data: [
      ['a', 'b'],
      [sheet, 1],
    ],
  }));
  expect((await read(await writeXlsxFile([notes, january]).toBuffer())).rows).toEqual([['Jan', '1']]);
  const both = await writeXlsxFile([january, february]).toBuffer();
  await expect(read(both)).rejects.toThrow(/several sheets: "Jan", "Feb".* set sheet/);
  expect((await read(both, 'feb')).rows).toEqual([['Feb', '1']]);
});

it('takes a stored number with a point, beside text with a decimal comma', async () => {
  const table = await read(await writeWorkbook(['a', 'b'], ['numeric', 'text'], [['1.234', '1.200,5']]));
  const wanted = table.header.map((name) => ({ name, type: 'numeric' }));
  expect(typeCells(table, wanted, 'UTC').rows).toEqual([['1.234', '1200.5']]);
});

it('reads text by decimal_mark, and a stored number as it is, also in one column', async () => {
  const rows = [
    ['Prices'],
    [],
    [null, 'text', 'mixed', 'note'],
    [null, '1.234', 1.234, 1.5],
    [null, '2', '1.234', 'none'],
  ];
  const bytes = await writeXlsxFile(rows).toBuffer();
  const typed = async (decimalMark, type) => {
    const table = await readTable(bytes, { file: 'f.xlsx', use: 'seed', decimalMark });
    return typeCells(table, [{ name: 'text', type }, { name: 'mixed', type }, { name: 'note' }], 'UTC').rows.join(' ');
  };
  for (const type of [undefined, 'numeric']) {
    expect(await typed(',', type)).toBe('1234,1.234,1.5 2,1234,none');
    expect(await typed('.', type)).toBe('1.234,1.234,1.5 2,1.234,none');
    await expect(typed(undefined, type)).rejects.toThrow(/f.xlsx:4: .*may be 1.234 or 1234/);
  }
});

it('reads elapsed time as a duration, also beyond a day', async () => {
  const rows = [1.5, 0.25, -1 / 48].map((value) => [{ value, type: Number, format: '[h]:mm' }, value * 48]);
  const bytes = await writeXlsxFile([['hours', 'halves'], ...rows]).toBuffer();
  expect((await read(bytes)).rows).toEqual([
    ['36:00:00', '72'],
    ['06:00:00', '12'],
    ['-00:30:00', '-1'],
  ]);
});
