/** The rows that a unit test gives and expects, written in its YAML or in a file. */
import { z } from 'zod';
import { type Location, UsageError } from '../../errors.js';
import { splitRecords } from '../../files/csv/records.js';
import { didYouMean } from '../../files/text/suggest.js';
import type { NodeFacts } from '../context/node-members.js';
import { type DataMap, listOf, mapOf } from '../data.js';
import type { Fixture, Template } from '../manifest.js';
import type { Loader } from './loader.js';
import type { Package } from './project-file.js';
import { word } from './schemas.js';
import type { YamlValue } from './yaml-value.js';

const mappings = z.array(z.record(z.string(), z.unknown()), 'must be a list of rows. For text, set format: csv or sql');
const text = z.string('must be text under format: csv or sql');

/** Nothing if it has neither rows nor a file. */
export function readFixture(loader: Loader, of: Package, yaml: YamlValue): Fixture | undefined {
  const format = yaml.get('format').optional(word) ?? 'dict';
  const [rows, file] = [yaml.get('rows'), yaml.get('fixture')];
  if (format === 'dict') {
    file.optional(z.never('needs format: csv or sql beside it'));
    return rows.optional(mappings) && { rows: listOf(rows.data).map(mapOf), location: rows.location };
  }
  const written =
    file.data === null
      ? { text: rows.as(text), file: rows.location.file, line: rows.location.line ?? 1 }
      : fixtureFile(loader, of, file, format);
  if (format === 'sql') return { query: written };
  return csvFixture(written.text, file.data === null ? rows.location : { file: written.file }, null);
}

/** An input that is a seed needs no rows: they are its file's, where dbt reads an empty cell as empty text. */
export function seedFixture(loader: Loader, yaml: YamlValue, input: NodeFacts | undefined): Fixture {
  if (input?.kind === 'seed' && /\.csv$/i.test(input.path))
    return csvFixture(loader.files.text(input.path), { file: input.path }, '');
  throw new UsageError('invalid_config', 'This input needs rows or a fixture. Only a CSV seed brings its own.', {
    location: yaml.location,
  });
}

function fixtureFile(loader: Loader, of: Package, yaml: YamlValue, format: string): Template {
  const name = yaml.as(word);
  const files = loader.list(of, ['test'], [format]).filter(({ folders }) => folders[0] === 'fixtures');
  const [found, another] = files.filter(({ stem }) => stem === name);
  if (found && !another) return { text: loader.files.text(found.path).trimEnd(), file: found.path, line: 1 };
  const stems = files.map(({ stem }) => stem);
  const message = found
    ? `The fixture ${name} is both ${found.path} and ${another?.path}. Rename one.`
    : `There is no file ${name}.${format} under tests/fixtures.${didYouMean(name, stems)}`;
  throw new UsageError('invalid_config', message, { location: yaml.location });
}

function csvFixture(csv: string, location: Location, emptyCell: '' | null): Fixture {
  const { cells, lines } = splitRecords(csv, ',', location.file);
  const written = csv.split('\n');
  // A line that holds only "" is a row.
  const [header = [], ...records] = cells.filter((_, index) => written[(lines[index] ?? 0) - 1]);
  // A cell without a header gets a name that no column has, and so fails the test.
  const rows = records.map((record): DataMap => {
    const names = [...header, ...record.slice(header.length).map(() => '(a cell beyond the header)')];
    return Object.fromEntries(names.map((name, at) => [name, record[at] === '' ? emptyCell : (record[at] ?? null)]));
  });
  return { rows, location };
}
