import { renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand, ListObjectVersionsCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { describe, expect, it } from 'vitest';
import { Layout } from '../../lib/archive/format/layout.js';
import { folderArchive } from '../../lib/stores/objects/folder-archive.js';
import { openArchive } from '../../lib/stores/objects/open-archive.js';
import { s3Archive } from '../../lib/stores/objects/s3-archive.js';
import { testS3Archive } from '../support/archives.js';
import { clientConfig, describeWithMoto } from '../support/aws.js';
import { scratchFolder } from '../support/scratch-folder.js';

const text = (content) => content && Buffer.from(content).toString();

function behavesAsAnArchive(open) {
  it('keeps the first of two writes to one key', async () => {
    const archive = await open();
    expect(await archive.get('a/b.json')).toBeUndefined();
    expect(await archive.putNew('a/b.json', Buffer.from('first'))).toBe(true);
    expect(await archive.putNew('a/b.json', Buffer.from('second'))).toBe(false);
    expect(text(await archive.get('a/b.json'))).toBe('first');
  });

  it('lists under a prefix, in order, and purges one key', async () => {
    const archive = await open();
    expect(await archive.list('a/')).toEqual([]);
    for (const key of ['a/z', 'ab/c', 'a/m/n', 'a/z2']) await archive.putNew(key, Buffer.from(key));
    expect(await archive.list('a/')).toEqual(['a/m/n', 'a/z', 'a/z2']);
    expect(await archive.lockOn('a/z')).toBeUndefined();
    await archive.purge('a/z');
    await archive.purge('a/z');
    expect(await archive.listTraces('a/')).toEqual(['a/m/n', 'a/z2']);
  });
}

describe('a folder', () => {
  behavesAsAnArchive(() => folderArchive(join(scratchFolder(), 'not yet')));

  it('lets one of many writers win', async () => {
    const archive = folderArchive(scratchFolder());
    const wins = await Promise.all(Array.from({ length: 10 }, (_, n) => archive.putNew('a/b', Buffer.from(`${n}`))));
    expect(wins.filter(Boolean)).toHaveLength(1);
    expect(text(await archive.get('a/b'))).toBe(`${wins.indexOf(true)}`);
    expect(await archive.listTraces('a/')).toEqual(['a/b']);
  });

  it("leaves unfinished writes and a file manager's files out of its list", async () => {
    const archive = folderArchive(scratchFolder({ 'a/.draft-1': '', 'a/.DS_Store': '', 'a/b': '' }));
    expect(await archive.list('a/')).toEqual(['a/b']);
    expect(await archive.listTraces('a/')).toContain('a/.draft-1');
  });

  it('succeeds a folder that is gone or is itself, and no other', async () => {
    const root = scratchFolder({ 'old/a': '', 'new/a': '' });
    const archive = folderArchive(join(root, 'new'));
    symlinkSync(join(root, 'new'), join(root, 'link'));
    expect(await archive.succeeds(join(root, 'link'))).toBe(true);
    expect(await archive.succeeds('s3://bucket')).toBe(false);
    expect(await archive.succeeds(join(root, 'old'))).toBe(false);
    renameSync(join(root, 'old'), join(root, 'older'));
    expect(await archive.succeeds(join(root, 'old'))).toBe(true);
  });

  it('tells a place that cannot be used from a missing key', async () => {
    const file = join(scratchFolder(), 'file');
    writeFileSync(file, '');
    await expect(folderArchive(file).get('a')).rejects.toMatchObject({ code: 'archive_unreachable' });
  });
});

describeWithMoto('S3', () => {
  behavesAsAnArchive(async () => (await testS3Archive()).archive);

  it('is opened by its URL, with any slashes', async () => {
    const { archive, Bucket } = await testS3Archive();
    await archive.putNew('a', Buffer.from('x'));
    const opened = await openArchive(`s3://${Bucket}//annals/`, '/');
    expect(opened.location).toBe(`s3://${Bucket}/annals`);
    expect(text(await opened.get('a'))).toBe('x');
  });

  it('purges old versions and delete markers', async () => {
    const { archive, client, Bucket } = await testS3Archive();
    for (const Body of ['one', 'two']) await client.send(new PutObjectCommand({ Bucket, Key: 'annals/a/b', Body }));
    await client.send(new DeleteObjectCommand({ Bucket, Key: 'annals/a/b' }));
    expect([await archive.list('a/'), await archive.listTraces('a/')]).toEqual([[], ['a/b']]);
    await archive.purge('a/b');
    const { Versions, DeleteMarkers } = await client.send(new ListObjectVersionsCommand({ Bucket }));
    expect([...(Versions ?? []), ...(DeleteMarkers ?? [])]).toEqual([]);
  });

  it('names a legal hold and compliance mode, and passes governance mode', async () => {
    const { archive, client, Bucket } = await testS3Archive({ objectLock: true });
    const ObjectLockRetainUntilDate = new Date(Date.now() + 3_600_000);
    const put = (key, lock) =>
      client.send(new PutObjectCommand({ Bucket, Key: `annals/a/${key}`, Body: 'x', ...lock }));
    await put('held', { ObjectLockLegalHoldStatus: 'ON' });
    await put('compliant', { ObjectLockMode: 'COMPLIANCE', ObjectLockRetainUntilDate });
    await put('governed', { ObjectLockMode: 'GOVERNANCE', ObjectLockRetainUntilDate });
    expect(await archive.lockOn('a/held')).toBe('a legal hold');
    expect(await archive.lockOn('a/compliant')).toContain('compliance mode');
    expect(await archive.lockOn('a/governed')).toBeUndefined();
    await archive.purge('a/governed');
    expect(await archive.listTraces('a/')).toEqual(['a/compliant', 'a/held']);
  });

  it('does not take a missing bucket for an empty archive', async () => {
    const client = new S3Client({ ...clientConfig(), forcePathStyle: true });
    await expect(s3Archive({ bucket: 'never-made', client }).get('a')).rejects.toMatchObject({
      code: 'archive_unreachable',
    });
  });
});

describe('naming an archive', () => {
  it.each(['', 's3://', 's3:bucket', 's3://UPPER/x', 's3://bucket/../x', 'gs://bucket'])(
    'refuses "%s"',
    async (place) => {
      await expect(openArchive(place, '/')).rejects.toMatchObject({ code: 'bad_usage' });
    },
  );

  it('keeps any project and schema inside a folder of its own', () => {
    expect(new Layout({ project: 'my_shop', targetSchema: '../é-x' }).root).toBe('my_shop/-2e-2e-2f-c3-a9-2dx/');
  });
});
