import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { unguardCell, writeCsv } from '../../lib/files/csv/export.js';
import { matchHeaders } from '../../lib/files/table/headers.js';
import { readTable } from '../../lib/files/table/read-table.js';
import type { ReadOptions } from '../../lib/files/table/table.js';
import { describeWithShared, SHARED } from '../support/needs.js';

const read = (content: string | Buffer, options: Partial<ReadOptions> = {}) =>
  readTable(Buffer.from(content), { file: 'f.csv', use: 'extract', ...options });

describe('files as people save them', () => {
  const clean = 'id,name\n1,"Süd, €"\n2,b\n';
  it.each([
    ['a byte order mark', `\uFEFF${clean}`],
    ['UTF-16', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['gzip', gzipSync(clean)],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['CR', clean.replaceAll('\n', '\r')],
    ['mixed line ends', 'id,name\r\n1,"Süd, €"\n2,b\r'],
    ['semicolons', 'id;name\n1;Süd, €\n2;b'],
    ['tabs', 'id\tname\n1\tSüd, €\n2\tb'],
    ['pipes', 'id|name\n1|Süd, €\n2|b'],
    ['a sep line', 'sep=:\r\nid:name\n1:Süd, €\n2:b'],
    ['blank rows', '\n\nid,name\n\n1,"Süd, €"\n  \n2,b\n\n'],
    ['rows of delimiters', `${clean},\n,,,\n`],
    ['trailing empty columns', 'id,name,,\n1,"Süd, €",,\n2,b,,'],
    ['a delimiter ending each row', 'id,name\n1,"Süd, €",\n2,b,'],
    ['an empty first column', ',id,name\n,1,"Süd, €"\n,2,b'],
    ['a title apart', 'Regions\n\nid;name\n1;Süd, €\n2;b'],
    ['comments', `# Exported: 2026-01-01\n# Rows: 2\n${clean}`],
    ['a padded title', `Regions of 2026,\n${clean}`],
    ['spaces in the header', 'id , name\n1,"Süd, €"\n2,b'],
    ['a space after each delimiter', 'id, name\n1, "Süd, €"\n2, b'],
    ['a space before each unquoted value', 'id, name\n1,"Süd, €"\n2, b'],
    ['a space after each semicolon', 'id; name\n1; Süd, €\n2; b'],
    ['a labelled value above', `Report date:,2026-01-31\n${clean}`],
    ['a labelled value above spaced rows', 'Report date:;31.01.2026\nid; name\n1; Süd, €\n2; b'],
    ['a title and labelled values', 'Sales\nFrom:;1 Jan;To:;2 Jan\nBy:;Ada\n\nid;name\n1;Süd, €\n2;b'],
    ['a date that stands apart', `Report date,2026-01-31\n\n${clean}`],
    ['Ctrl-Z', `${clean}\x1a`],
  ])('reads %s like a clean file', async (_, content) => {
    const { header, rows } = await read(content);
    expect([header, ...rows]).toEqual([
      ['id', 'name'],
      ['1', 'Süd, €'],
      ['2', 'b'],
    ]);
  });

  it('does not take the first row for the header when a name ends in a colon', async () => {
    await expect(read('Account:,Amount\nA1,100\nA2,200')).rejects.toThrow(/line 2 may name the columns.*colon/);
  });

  it('keeps stray quotes and spaces, and gives one line end inside cells', async () => {
    expect((await read('a,b\n5" disk,"x" \n"""q""\r\nr", y ')).rows).toEqual([
      ['5" disk', 'x '],
      ['"q"\nr', ' y '],
    ]);
  });

  it('leaves other delimiters in a single column alone', async () => {
    expect((await read('tags\na|b\nc|d')).rows).toEqual([['a|b'], ['c|d']]);
    expect((await read('tags\na;b\nc;d')).warnings).toEqual([expect.stringContaining('single column')]);
    expect((await read('Report\n\ntags\na')).warnings).toEqual([expect.stringContaining('single column')]);
    expect((await read('tags\na|b', { delimiter: ';' })).header).toEqual(['tags']);
  });

  it('leaves out details that stand apart above a wider table', async () => {
    expect((await read('Exported by;Ada\nRows;2\n\nid;n;x\n1;2,5;a\n2;3,5;b')).header).toEqual(['id', 'n', 'x']);
    expect((await read('a:,b:\nx,y')).header).toEqual(['a:', 'b:']);
    expect((await read('k,v\n\na,x\nb,y')).rows).toHaveLength(2);
  });

  it('refuses a delimiter that the file does not use', async () => {
    await expect(read('a;b\n1,5;2', { delimiter: ',' })).rejects.toThrow(/set to ",", but .* by ";"/);
  });

  it('refuses what unpacks to more than the limit', async () => {
    const packed = gzipSync(Buffer.alloc(64 * 1024 * 1024 + 1), { level: 1 });
    await expect(read(packed, { use: 'transfer' })).rejects.toThrow(/Unpacked, .* 64 MiB/);
  });

  it('matches headers to known columns, and exact names first', async () => {
    const table = await read('ID,Joined On,name,Name,other\n');
    expect(matchHeaders(table, ['id', 'joined_on', 'name'])).toEqual(['id', 'joined_on', 'name', undefined, undefined]);
    expect(() => matchHeaders(table, ['NAME'])).toThrow(/f.csv:1: Both "name" and "Name"/);
    expect(() => matchHeaders(table, ['id', 'i_d'])).toThrow(/"ID" may be the column id or i_d/);
  });

  it('keeps a row of only delimiters in a seed, amid rows that have gaps in half the columns', async () => {
    const seed = (text: string) => read(text, { use: 'seed' });
    const { rows, warnings } = await seed(',\na,b\n1,\n,\n\n,,\n2,2\n,\n');
    expect(rows.map(String)).toEqual(['1,', ',', '2,2']);
    expect(warnings).toEqual([expect.stringContaining('out (lines 1, 6, 8)'), expect.stringMatching(/kept.*line 4/)]);
    expect((await seed('a,b,c\n1,,1\n,,\n2,2,2')).rows).toHaveLength(2);
    expect((await seed('a,b,,\n1,1,,\n,,,\n2,2,,')).rows).toHaveLength(2);
    expect((await seed('Title,\n,\na,b\n1,\n,2')).rows).toHaveLength(2);
    expect((await read('a,b\n1,\n,\n,2')).rows).toHaveLength(2);
  });

  it('counts lines across blank rows and broken cells', async () => {
    const { lines } = await read('sep=,\r\na,b\r\n\r\n1,"x\r\ny"\r\n2,z');
    expect(lines).toEqual([4, 6]);
  });

  it.each([
    ['a short row', 'a,b\n1,2\n\n3\n', /f.csv:4: .*1 cell, but the header has 2/],
    ['a long row', 'a,b\n1,2\nSmith, J,\n', /f.csv:3: .*3 cells/],
    ['a stray comma in one column', 'name\nA\n\nSmith, J', /f.csv:4: .*2 cells/],
    ['a repeated name', 'a,b,a\n1,2,3', /f.csv:1: Two columns are named "a"/],
    ['a missing name', 'a,,c\n1,2,3', /f.csv:1: Column 2 has no name/],
    ['an open quote', 'a,b\n1,"x\ny"\n2,"z\n3,w\n', /f.csv:4: A quote/],
    ['an open quote that a later one would close', 'a,b\n1,"x\n2,"y"\n', /f.csv:2: A quote/],
    ['a NUL', 'a,b\n1,2\n3,\0\n', /f.csv:3: A NUL/],
    ['a title', 'Sales report\nid;name\n1;x\n', /f.csv:1: .*title/],
    ['a title of one word', 'Sales\nid;name\n1;x\n', /f.csv:1: .*title/],
    ['an even split both ways', 'name;price, EUR\nx;1,5', /sep=;/],
    ['what may be details or the header', 'Exported by,Ada\n\nid,n\n1,2\n2,3', /f.csv:1: Either this line or line 3/],
    ['UTF-16 without a mark', Buffer.from('a,b\n1,2', 'utf16le'), /f.csv:1: .*--encoding utf-16le/],
    ['a gzip file that is cut short', gzipSync(clean).subarray(0, 20), /cut short/],
    ['nothing', '\n', /empty/],
    ['a workbook', 'PK\x03\x04rest', /workbook/],
    [
      'two encodings',
      Buffer.concat([Buffer.from('a\né\n'), Buffer.from([0xe9])]),
      /f.csv:3: .*not valid UTF-8.*--encoding/,
    ],
    ['damaged UTF-8', Buffer.concat([Buffer.from('\uFEFFa\n'), Buffer.from([0xe9])]), /f.csv:2: .*not valid UTF-8/],
    ['too many lines', '1\n'.repeat(5_000_001), /5 million lines/],
  ])('refuses %s', (_, content, message) => expect(read(content)).rejects.toThrow(message));

  it('pads or skips ragged rows on request, and names them', async () => {
    const ragged = 'a,b\n1\n2,3\n4,5,6';
    const warnings = [expect.stringContaining('lines 2, 4')];
    expect(await read(ragged, { ragged: 'pad' })).toMatchObject({
      rows: [
        ['1', ''],
        ['2', '3'],
        ['4', '5'],
      ],
      warnings,
    });
    expect(await read(ragged, { ragged: 'skip' })).toMatchObject({ rows: [['2', '3']], warnings });
    expect((await read(ragged, { ragged: 'skip' })).lines).toEqual([3]);
  });
});

describe('exports', () => {
  it('keeps NULL apart from the empty string, and formulas from running', () => {
    expect(
      writeCsv(
        ['=a', 'b'],
        [
          [null, ''],
          ['-1.5', '-1+1'],
          ['@x', ' =x'],
          ["'=x", "'x"],
          ['a;=b', 'q"'],
        ],
      ),
    ).toBe(`'=a,b\n,""\n-1.5,'-1+1\n'@x,' =x\n''=x,'x\n"a;=b","q"""\n`);
  });

  it('can be read back exactly', () => {
    const cell = fc.option(fc.string({ unit: fc.constantFrom(...`='"+-@,; \t\r\n1é`), maxLength: 5 }));
    fc.assert(
      fc.property(fc.array(fc.tuple(cell, cell)), (rows) => {
        const back = parse(writeCsv(['a', 'b'], rows), {
          from: 2,
          cast: (value, { quoting }) => (value === '' && !quoting ? null : unguardCell(value)),
        });
        expect(back).toEqual(rows);
      }),
      { seed: 1 },
    );
  });
});

describeWithShared('the S&P 500 extracts', () => {
  it('are all read, and the three ragged ones are named', async () => {
    const folder = join(SHARED, 'datasets/sp500');
    const files = readdirSync(folder).filter((name) => name.endsWith('.csv'));
    const ragged: string[] = [];
    for (const name of files) {
      const { header, rows, warnings } = await read(readFileSync(join(folder, name)), { ragged: 'pad' });
      expect(header[0]).toBe('Symbol');
      expect(rows.length).toBeGreaterThanOrEqual(494);
      if (warnings.length > 0) ragged.push(name);
    }
    expect(ragged).toEqual(['2012-12-27.csv', '2013-05-05.csv', '2013-10-05.csv']);
  });
});
