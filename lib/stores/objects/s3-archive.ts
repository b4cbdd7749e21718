import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  GetObjectLegalHoldCommand,
  GetObjectLockConfigurationCommand,
  GetObjectRetentionCommand,
  HeadObjectCommand,
  ListObjectVersionsCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import { hasErrorName } from '../../errors.js';
import { type Archive, withArchiveErrors } from './archive.js';

export interface S3ArchiveOptions {
  readonly bucket: string;
  readonly prefix?: string | undefined;
  readonly client?: S3Client | undefined;
}

interface Version {
  readonly key: string;
  readonly id: string | undefined;
  readonly isMarker: boolean;
}

const RACE_ATTEMPTS = 5;

/** Writing needs s3:PutObject, s3:GetObject and s3:ListBucket, without which S3 does not say that a key is missing. */
export function s3Archive({ bucket: Bucket, prefix = '', client = defaultClient() }: S3ArchiveOptions): Archive {
  const folders = prefix.split('/').filter(Boolean);
  const root = folders.map((folder) => `${folder}/`).join('');

  async function versionsUnder(start: string): Promise<Version[]> {
    const versions: Version[] = [];
    let next: { KeyMarker?: string; VersionIdMarker?: string } | undefined = {};
    while (next) {
      const command: ListObjectVersionsCommand = new ListObjectVersionsCommand({
        Bucket,
        Prefix: root + start,
        ...next,
      });
      const page = await client.send(command);
      for (const [listed, isMarker] of [[page.Versions, false] as const, [page.DeleteMarkers, true] as const]) {
        for (const { Key = '', VersionId: id } of listed ?? [])
          versions.push({ key: Key.slice(root.length), id, isMarker });
      }
      next = page.IsTruncated
        ? { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker }
        : undefined;
    }
    return versions;
  }

  const versionsOf = async (key: string): Promise<Version[]> =>
    (await versionsUnder(key)).filter((version) => version.key === key);

  async function hasObjectLock(): Promise<boolean> {
    const answer = await client
      .send(new GetObjectLockConfigurationCommand({ Bucket }))
      .catch(ignore('ObjectLockConfigurationNotFoundError'));
    return answer?.ObjectLockConfiguration?.ObjectLockEnabled === 'Enabled';
  }

  async function protectionOf({ key, id, isMarker }: Version): Promise<{ lock?: string; isGoverned?: boolean }> {
    if (isMarker) return {};
    const version = { Bucket, Key: root + key, VersionId: id };
    const head = await client.send(new HeadObjectCommand(version));
    const until = head.ObjectLockRetainUntilDate;
    if (head.ObjectLockLegalHoldStatus === 'ON') return { lock: 'a legal hold' };
    // The head is silent about a lock that we have no right to read, whereas these two say so.
    if (!head.ObjectLockLegalHoldStatus) await client.send(new GetObjectLegalHoldCommand(version)).catch(ifDenied);
    if (!until) await client.send(new GetObjectRetentionCommand(version)).catch(ifDenied);
    if (!until || until.getTime() <= Date.now()) return {};
    if (head.ObjectLockMode === 'GOVERNANCE') return { isGoverned: true };
    return { lock: `Object Lock in compliance mode until ${until.toISOString()}` };
  }

  async function* scan(start: string, last = ''): AsyncGenerator<string> {
    const StartAfter = last ? root + last : undefined;
    for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix: root + start, StartAfter })) {
      for (const { Key = '' } of page.Contents ?? []) if (!Key.endsWith('/')) yield Key.slice(root.length);
    }
  }

  return withArchiveErrors({
    location: ['s3:/', Bucket, ...folders].join('/'),
    async get(key) {
      const object = await client.send(new GetObjectCommand({ Bucket, Key: root + key })).catch(ignore('NoSuchKey'));
      return object?.Body?.transformToByteArray();
    },
    async putNew(key, content) {
      const ChecksumSHA256 = createHash('sha256').update(content).digest('base64');
      // Object Lock takes a checksum only together with the name of its algorithm.
      const checksum = { ChecksumAlgorithm: 'SHA256', ChecksumSHA256 } as const;
      const put = { Bucket, Key: root + key, Body: content, IfNoneMatch: '*', ...checksum };
      for (let attempt = 1; ; attempt++) {
        try {
          return (await client.send(new PutObjectCommand(put)).catch(ignore('PreconditionFailed'))) !== undefined;
        } catch (error) {
          if (attempt === RACE_ATTEMPTS || !hasErrorName(error, 'ConditionalRequestConflict')) throw error;
          await sleep(100 * attempt);
        }
      }
    },
    scan,
    scanAfter: scan,
    async list(start) {
      const keys: string[] = [];
      for await (const key of scan(start)) keys.push(key);
      return keys.sort();
    },
    succeeds: async () => false,
    listTraces: async (start) => [...new Set((await versionsUnder(start)).map(({ key }) => key))].sort(),
    async lockOn(key) {
      for (const version of (await hasObjectLock()) ? await versionsOf(key) : []) {
        const { lock } = await protectionOf(version);
        if (lock) return lock;
      }
      return undefined;
    },
    async purge(key) {
      const isLocked = await hasObjectLock();
      for (const version of await versionsOf(key)) {
        // S3 refuses the bypass header where there is nothing to bypass.
        const BypassGovernanceRetention = isLocked ? (await protectionOf(version)).isGoverned : undefined;
        await client.send(
          new DeleteObjectCommand({ Bucket, Key: root + key, VersionId: version.id, BypassGovernanceRetention }),
        );
      }
    },
  });
}

export function defaultClient(): S3Client {
  const endpoint = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL || '';
  return new S3Client({
    // A bucket's name cannot be put in front of a loopback host.
    forcePathStyle: /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/.test(endpoint),
    followRegionRedirects: true,
    // Without these the SDK waits for ever, and a silent archive would hold up the snapshots.
    requestHandler: { connectionTimeout: 3_000, socketTimeout: 15_000 },
  });
}

function ignore(name: string): (error: unknown) => undefined {
  return (error) => {
    if (!hasErrorName(error, name)) throw error;
    return undefined;
  };
}

function ifDenied(error: unknown): void {
  if (hasErrorName(error, 'AccessDenied')) throw error;
}
