import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { CreateBucketCommand, PutBucketVersioningCommand, S3Client } from '@aws-sdk/client-s3';
import { expect } from 'vitest';
import { s3Archive } from '../../lib/stores/objects/s3-archive.js';
import { clientConfig } from './aws.js';
import { dailyClock } from './days.js';
import { type ProjectOptions, snapshotOf, type TestProject, testProject } from './project.js';

/** An archive in a new, versioned bucket of moto's. */
export async function testS3Archive({ objectLock = false } = {}) {
  const client = new S3Client({ ...clientConfig(), forcePathStyle: true });
  const Bucket = `archive-${randomUUID()}`;
  await client.send(new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket: objectLock || undefined }));
  await client.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  return { client, Bucket, archive: s3Archive({ bucket: Bucket, prefix: 'annals', client }) };
}

export function archiveFolder({ root }: Pick<TestProject, 'root'>) {
  return join(root, '.annals', 'archive');
}

/** The paths of the files in a project's own archive whose key matches, in order. */
export function archiveFiles(project: Pick<TestProject, 'root'>, pattern = /./) {
  const folder = archiveFolder(project);
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry) => join(entry.parentPath, entry.name));
  return paths.filter((path) => pattern.test(relative(folder, path))).sort();
}

export const PEOPLE = { unique_key: 'email', strategy: 'check', check_cols: 'all', hard_deletes: 'invalidate' };

/** A snapshot `people_snapshot` with two batches: three people, of whom Ada then moves. Each `build` is a day later. */
export async function peopleProject(options: ProjectOptions = {}) {
  const project = await testProject({ ...options, files: { ...snapshotOf('people', PEOPLE), ...options.files } });
  const nextDay = dailyClock();
  const build = async (change?: string, ...argv: string[]) => {
    if (change) await project.sql(change);
    return project.annals('build', '--at', nextDay(), ...argv);
  };
  /** A build whose nodes succeed, and that fails because of its archive. Gives that message. */
  const buildUnarchived = async (change?: string, ...argv: string[]): Promise<string> => {
    if (change) await project.sql(change);
    const { status, stdout, output } = await project.cli('build', '--json', '--at', nextDay(), ...argv);
    const failed = JSON.parse(stdout).nodes?.filter(({ error }) => error);
    expect([status, failed?.map(({ name }) => name)], output).toEqual([1, ['archive']]);
    return `${failed[0].error.code}: ${failed[0].error.message}`;
  };
  await build(`
    create table app.people (email text, city text, visits int);
    insert into app.people values ('ada@example.org', 'Lovelock', 1), ('bob@example.org', 'Oslo', 2), ('cy@example.org', 'Rome', 3)`);
  await build(`update app.people set city = 'Marylebone' where email = 'ada@example.org'`);
  return { ...project, build, buildUnarchived, nextDay };
}

/** What `verify` finds, each as `code table batch`. */
export async function findings(project: Pick<TestProject, 'cli'>, ...argv: string[]) {
  const { status, stdout, output } = await project.cli('verify', '--json', ...argv);
  const result = JSON.parse(stdout);
  expect(status, output).toBe(result.problems?.length > 0 ? 1 : 0);
  const brief = ({ code, table, batch }) => [code, table, batch].filter((part) => part !== null).join(' ');
  return {
    problems: result.problems.map(brief),
    warnings: result.warnings.map(brief),
    text: stdout,
    head: result.head,
  };
}

export async function expectSound(project: Pick<TestProject, 'cli'>, ...argv: string[]) {
  const { problems, warnings, text } = await findings(project, ...argv);
  expect([...problems, ...warnings], text).toEqual([]);
}

/** All that a restore must bring back, to compare two databases by. */
export async function historyOf({ sql }: Pick<TestProject, 'sql'>) {
  const rowsOf = async (from: string) => (await sql(`select kept::text from (${from}) as kept`)).flat().sort();
  const history: Record<string, unknown> = {};
  for (const [name] of await sql(`select format('%I.%I', schema_name, table_name) from annals.tables`)) {
    const columns = await sql(`
      select quote_ident(attname), format_type(atttypid, atttypmod) from pg_attribute
      where attrelid = $name$${name}$name$::regclass and attnum > 0 and not attisdropped
      order by attname`);
    history[name] = { columns, rows: await rowsOf(`select ${columns.map(([column]) => column).join()} from ${name}`) };
  }
  for (const table of [
    'tables',
    'batches',
    'runs',
    'report_versions',
    'report_lineages',
    'approvals',
    'erasures',
    'erasure_details',
    'token_erasures',
    'sightings',
  ]) {
    history[table] = await rowsOf(`table annals.${table}`);
  }
  history.superseded = await rowsOf(
    'select table_id, batch, opened_by, closed_by, jsonb_strip_nulls(cells) from annals.superseded',
  );
  history.entries = await rowsOf(
    'select run_id, node, position, status, clock, sql_hash, upload, reads from annals.entries',
  );
  return history;
}

/** Restores a project's archive into an empty database, and expects the same history there. Gives that project. */
export async function expectRestorable(project: TestProject, options: ProjectOptions = {}) {
  const copy = await testProject({ ...options, from: project.root });
  await copy.annals('restore');
  expect(await historyOf(copy)).toEqual(await historyOf(project));
  expect((await findings(copy)).problems).toEqual([]);
  return copy;
}
