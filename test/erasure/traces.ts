import { parquetReadObjects } from 'hyparquet';
import type { Archive } from '../../lib/stores/objects/archive.js';
import { folderArchive } from '../../lib/stores/objects/folder-archive.js';
import { archiveFolder } from '../support/archives.js';
import type { TestProject } from '../support/project.js';

/** An object's bytes and, since Parquet is compressed, its rows. */
export async function textOfObject(key: string, content: Uint8Array) {
  const rows = key.endsWith('.parquet') ? await parquetReadObjects({ file: new Uint8Array(content).buffer }) : [];
  const cells = rows.flatMap(Object.values).map((cell) => (cell instanceof Date ? cell.toISOString() : cell));
  return [Buffer.from(content), ...cells].join();
}

/** Each table outside the source, and each object of the archive, that holds one of the values in any case. */
export async function traces(
  project: Pick<TestProject, 'sql' | 'root'>,
  values: readonly string[],
  archive: Archive = folderArchive(archiveFolder(project)),
) {
  const rows = await project.sql(`
    select format('%I.%I', schemaname, tablename),
      query_to_xml(format('select kept::text from %I.%I as kept', schemaname, tablename), false, true, '')::text
    from pg_tables where schemaname ~ '^(annals|analytics)'
    union all
    select 'statistics of ' || tablename, concat(most_common_vals, histogram_bounds) from pg_stats where schemaname ~ '^(annals|analytics)'`);
  const texts = rows.map(([name, text]) => [name, text ?? '']);
  for (const key of await archive.listTraces('')) {
    texts.push([key, await textOfObject(key, (await archive.get(key)) ?? new Uint8Array())]);
  }
  return texts.flatMap(([name, text]) =>
    values.filter((value) => text?.toLowerCase().includes(value.toLowerCase())).map((value) => `${name}: ${value}`),
  );
}
