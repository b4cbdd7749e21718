import { cpSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { rowsIn } from '../../../lib/archive/format/entries.js';
import { fieldsOf } from '../../../lib/archive/format/fields.js';
import { writeParquet } from '../../../lib/archive/format/parquet.js';
import { ScopeArchive } from '../../../lib/archive/scope-archive.js';
import { writeRows } from '../../../lib/archive/write/rows.js';
import { updateArchive } from '../../../lib/archive/write/write.js';
import { sha256 } from '../../../lib/files/text/hash.js';
import { listHistoryTables, loadHistory } from '../../../lib/ledger/batches.js';
import { findScope } from '../../../lib/ledger/scopes.js';
import { ArchiveUnreachableError } from '../../../lib/stores/objects/archive.js';
import { folderArchive } from '../../../lib/stores/objects/folder-archive.js';
import {
  archiveFiles,
  archiveFolder,
  expectRestorable,
  expectSound,
  findings,
  peopleProject,
} from '../../support/archives.js';
import { describeWithServer } from '../../support/databases.js';
import { scratchFolder } from '../../support/scratch-folder.js';

const SCOPE = { project: 'shop', targetSchema: 'analytics' };
const VISIT = 'update app.people set visits = visits + 1';

/** A folder archive whose writes can be made to fail, before or after they take effect. */
function faultyArchive() {
  const folder = folderArchive(scratchFolder());
  const faults = { isDown: false, putsLeft: Number.POSITIVE_INFINITY, losesReply: false, puts: 0 };
  const outage = () => new ArchiveUnreachableError(folder.location, new Error('it is down'));
  const archive = {
    ...folder,
    get: (key) => (faults.isDown ? Promise.reject(outage()) : folder.get(key)),
    async putNew(key, content) {
      faults.puts++;
      if (faults.putsLeft-- > 0 && !faults.isDown) return folder.putNew(key, content);
      if (faults.losesReply) await folder.putNew(key, content);
      throw outage();
    },
  };
  return { archive, faults };
}

async function sessionOf({ database }, archive) {
  return { database, archive, scope: await findScope(database, SCOPE) };
}

describe('the copy to the archive', () => {
  it('waits out an outage, and then holds each batch as it was', async () => {
    const { archive, faults } = faultyArchive();
    const project = await peopleProject({ stores: { archive } });
    faults.isDown = true;
    await project.build(VISIT);
    const result = await project.build(
      'alter table app.people alter visits type numeric; update app.people set visits = 0.5',
    );
    expect(result).toMatchObject({ status: 'success', warnings: [expect.stringContaining('still lacks 2 batches')] });
    faults.isDown = false;
    expect(await findings(project)).toMatchObject({
      problems: [],
      warnings: ['batches_owed people_snapshot 3', 'records_owed'],
    });
    expect((await project.build()).warnings).toEqual([]);
    await expectSound(project);
  });

  it.each([false, true])('goes on after a fault at any write (reply lost: %s)', async (losesReply) => {
    const { archive, faults } = faultyArchive();
    const project = await peopleProject({ stores: { archive } });
    // A run, two files, their entry and its pin.
    for (let puts = 0; puts < 5; puts++) {
      Object.assign(faults, { putsLeft: puts, losesReply });
      expect((await project.build(VISIT)).warnings).toHaveLength(1);
      expect((await findings(project)).problems).toEqual([]);
      faults.putsLeft = Number.POSITIVE_INFINITY;
      expect((await project.build()).warnings).toEqual([]);
    }
    await expectSound(project);
  });

  it('stops when asked, and takes two statements when only a run is pending', async () => {
    const { archive, faults } = faultyArchive();
    const project = await peopleProject({ stores: { archive }, driver: 'data-api' });
    const session = await sessionOf(project, archive);
    const runUnarchived = async (change?: string) => {
      faults.isDown = true;
      await project.build(change);
      faults.isDown = false;
    };
    await runUnarchived(VISIT);
    expect(await updateArchive(session, { stop: AbortSignal.abort() })).toEqual({
      warnings: [],
      stopped: true,
      pending: 1,
    });
    expect(await updateArchive(session, {})).toEqual({ warnings: [], stopped: false, pending: 0 });
    await runUnarchived();
    const before = project.standIn.calls.length;
    await updateArchive(session, {});
    expect(project.standIn.calls.length - before).toBe(2);
  });

  it.each([undefined, 'data-api'] as const)('keeps the finished slices of a large batch (%s)', async (driver) => {
    const { archive, faults } = faultyArchive();
    const project = await peopleProject({ stores: { archive }, driver });
    faults.isDown = true;
    await project.build(`insert into app.people select n, 'Bern', n from generate_series(1, 1000) as n`);
    const { database, scope } = await sessionOf(project, archive);
    const history = await loadHistory(database, (await listHistoryTables(database, scope.id))[0]);
    const context = { database, scope, scopeArchive: new ScopeArchive(archive, scope), stop: undefined };
    const write = () => writeRows(context, history, history.last, fieldsOf(history.changes), 200);
    Object.assign(faults, { isDown: false, putsLeft: 3 });
    await expect(write()).rejects.toThrow('it is down');
    Object.assign(faults, { putsLeft: Number.POSITIVE_INFINITY, puts: 0 });
    const files = await write();
    expect([files.length, faults.puts, rowsIn(files, 'opened')]).toEqual([5, 2, 1000]);
  });

  it('makes the bytes that earlier releases made, so that it can finish their copy and leave no stray file', async () => {
    const encodings = ['int64', 'string', 'string', 'boolean', 'int32'] as const;
    const fields = encodings.map((encoding, index) => ({ name: `c${index}`, encoding }));
    const rows = Array.from({ length: 8000 }, (_, n) => [
      `${n}`,
      `é ${n} `.repeat(12),
      n % 7 ? `kind ${n % 3}` : null,
      `${n % 2 === 0}`,
      '1',
    ]);
    const files = await Readable.from(
      writeParquet(fields, Readable.from([rows.slice(0, 100), rows.slice(100)])),
    ).toArray();
    expect(files.map(({ content }) => sha256(content))).toEqual([
      '0e7338bb167c5738b3fdc51af337afb62ca58578f479777f8110abd8ce6873df',
    ]);
  });

  it('holds no message that could show a value', async () => {
    const project = await peopleProject();
    await project.sql(`insert into app.people values ('twice@example.org', 'A', 1), ('twice@example.org', 'B', 1)`);
    expect((await project.cli('build')).output).toContain('twice@example.org');
    const everything = archiveFiles(project)
      .map((file) => readFileSync(file, 'utf8'))
      .join();
    expect(everything).toContain('duplicate_key');
    expect(everything).not.toContain('twice@example.org');
  });

  it('does not archive a batch whose rows were taken away, until history goes on without them', async () => {
    const { archive, faults } = faultyArchive();
    const project = await peopleProject({ stores: { archive } });
    faults.isDown = true;
    await project.build(`insert into app.people values ('di@example.org', 'Bern', 1)`);
    faults.isDown = false;
    await project.tamper(`delete from analytics.people_snapshot where city = 'Bern'`);
    const taken = `delete from app.people where city = 'Bern'`;
    expect((await project.build(taken)).warnings.join()).toContain('Batch 3 of people_snapshot opened 1 rows');
    expect((await findings(project)).problems).toEqual(['rows_changed people_snapshot 3']);
    await project.build(VISIT);
    expect(await findings(project)).toMatchObject({
      problems: [],
      warnings: ['archived_incomplete people_snapshot 3'],
    });
  });
});

describeWithServer('several processes', () => {
  it('copy the same backlog at once, and leave nothing extra', async () => {
    const { archive, faults } = faultyArchive();
    const project = await peopleProject({ stores: { archive } });
    faults.isDown = true;
    for (let run = 0; run < 3; run++) await project.build(VISIT);
    faults.isDown = false;
    const session = await sessionOf(project, archive);
    const results = await Promise.all([1, 2, 3, 4].map(() => updateArchive(session, {})));
    expect(results).toEqual(Array(4).fill({ warnings: [], stopped: false, pending: 0 }));
    await expectSound(project);
  });
});

describe("a scope's own archive", () => {
  it('is the only one written, even if another is a copy of it', async () => {
    const project = await peopleProject();
    const other = join(project.root, 'other');
    cpSync(archiveFolder(project), other, { recursive: true });
    const before = await folderArchive(other).list('');
    expect(await project.buildUnarchived(VISIT, '--archive', other)).toContain('nothing is written to');
    expect(await folderArchive(other).list('')).toEqual(before);
    await project.build();
    await expectSound(project);
  });

  it('is followed when its folder moves', async () => {
    const project = await peopleProject();
    const moved = join(project.root, 'moved');
    renameSync(archiveFolder(project), moved);
    expect((await project.build(VISIT, '--archive', 'moved')).warnings).toEqual([]);
    expect(await project.sql('select archive from annals.scopes')).toEqual([[moved]]);
    await expectSound(project, '--archive', 'moved');
  });

  it('is written anew only on request when it is lost', async () => {
    const project = await peopleProject();
    expect((await project.cli('restore', '--new-archive')).output).toContain('never overwrites');
    rmSync(archiveFolder(project), { recursive: true });
    expect(await project.buildUnarchived(VISIT)).toContain('annals restore --new-archive');
    expect((await findings(project)).problems).toEqual(['other_archive']);
    await project.annals('restore', '--new-archive');
    await expectSound(project);
    await expectRestorable(project);
  });

  it('stops a run on a database that lacks its history', async () => {
    const project = await peopleProject();
    await project.sql('drop schema annals, analytics cascade');
    const { status, output } = await project.cli('build');
    expect(status).toBe(1);
    expect(output).toMatch(/annals restore.*--archive/);
    expect(await project.sql('select count(*) from annals.scopes')).toEqual([['0']]);
    expect((await project.build(undefined, '--archive', 'other')).warnings).toEqual([]);
    expect((await project.cli('restore')).output).toContain('another history');
  });
});
