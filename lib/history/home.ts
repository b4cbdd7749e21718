/**
 * Tells a scope's own database, its home, from a copy of it. A dump or a template has another system identifier or
 * oid. A physical copy has the same, and only its address differs. But one database has many addresses, so a new one
 * is accepted if it leads to the server process that was last seen.
 */
import { randomUUID } from 'node:crypto';
import { existsSync, realpathSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { isAbsolute, join } from 'node:path';
import type { Database, DatabaseAddress } from '../database/database.js';
import { AnnalsError } from '../errors.js';
import { sha256 } from '../files/text/hash.js';
import { type DatabaseFacts, type Home, readDatabaseFacts, replaceHome } from '../ledger/homes.js';
import { findScope, type Scope, scopeSchema } from '../ledger/scopes.js';

const MOST_ADDRESSES = 50;
const MOST_ADDRESSES_ARCHIVED = 5;
const THIS_MACHINE = /^(localhost\.?|127\.[\d.]+|0\.0\.0\.0|\[?::1\]?|::ffff:127\.[\d.]+|[/@].*)$/i;

/** The database that this process has reached. */
export interface Reached extends DatabaseFacts, Pick<Home, 'instance'> {
  readonly kind: DatabaseAddress['kind'] | undefined;
  readonly address: string;
}

export async function describeReached(database: Database): Promise<Reached> {
  const facts = await readDatabaseFacts(database);
  const { address } = database;
  if (address?.kind === 'folder') {
    const { ino, birthtimeNs } = statSync(address.path, { bigint: true });
    return { ...facts, kind: 'folder', address: realpathSync(address.path), instance: `${ino} ${birthtimeNs}` };
  }
  const text = address?.kind === 'cluster' ? address.arn.toLowerCase() : serverAddress(address, facts);
  return { ...facts, kind: address?.kind, address: text, instance: facts.startedAt };
}

/** `localhost` is another server on each machine, and a tunnel on it may lead anywhere. */
function serverAddress(given: { host: string; port: number } | undefined, facts: DatabaseFacts): string {
  if (given && !THIS_MACHINE.test(given.host)) return `${given.host.toLowerCase()}:${given.port}`;
  const { serverHost, serverPort } = facts;
  if (serverHost !== null && !THIS_MACHINE.test(serverHost)) return `${serverHost}:${serverPort}`;
  return `${hostname()}:${given?.port ?? serverPort}`;
}

export function isOnAnotherMachine(address: DatabaseAddress | undefined): boolean {
  return address?.kind === 'server' && !THIS_MACHINE.test(address.host);
}

/** The error that a copy gets. A scope that has no home yet is at home anywhere. */
export function suspectCopy(scope: Pick<Scope, 'home'>, reached: Reached): AnnalsError | undefined {
  return scope.home?.isUndeclared ? undeclaredRestore() : awayFromHome(scope, reached);
}

export function undeclaredRestore(): AnnalsError {
  return suspectedCopyError("it was restored from another database's archive");
}

/** For what only reads the archive, which a restored database may do before it is declared. */
export function awayFromHome({ home }: Pick<Scope, 'home'>, reached: Reached): AnnalsError | undefined {
  if (!home || isHome(home, reached)) return undefined;
  const [was, is] = [`${home.name} at ${home.addresses.at(-1)}`, `${reached.name} at ${reached.address}`];
  const found = was === is ? `another database that was called ${was} too` : `${was}, and this is ${is}`;
  return suspectedCopyError(`its history belongs to ${found}`);
}

function suspectedCopyError(reason: string): AnnalsError {
  return new AnnalsError(
    'suspected_copy',
    `This database may be a copy: ${reason}. Runs are recorded here, but leave the archive, ` +
      'the approvals and outward transfers alone. Say which is true, with the same --db or --stack:\n' +
      '  annals declare copy    this is a copy\n' +
      '  annals declare moved   the original has moved here, or this is the original by a new address',
  );
}

function isHome(home: Home, reached: Reached): boolean {
  const isKnownAddress = home.addresses.includes(reached.address);
  if (!hasSameFiles(home, reached)) return isKnownAddress && wasUpgraded(home, reached);
  if (isKnownAddress || reached.isStandby) return true;
  // A cluster has one ARN.
  if (isArn(reached.address) && home.addresses.some(isArn)) return false;
  if (home.instance === reached.instance) return true;
  // A folder that was moved to another disk has a new inode, and unlike a copy leaves nothing behind.
  return (
    reached.kind === 'folder' && home.addresses.every((path) => isAbsolute(path) && !existsSync(join(path, 'data')))
  );
}

function isArn(address: string): boolean {
  return address.startsWith('arn:');
}

function hasSameFiles(home: Home, { systemId, databaseOid }: Reached): boolean {
  return home.databaseOid === databaseOid && (!home.systemId || !systemId || home.systemId === systemId);
}

/** pg_upgrade makes a new cluster, but keeps the oids, which a dump does not. */
function wasUpgraded(home: Home, { databaseOid, ledgerOid, majorVersion }: Reached): boolean {
  return majorVersion > home.majorVersion && home.databaseOid === databaseOid && home.ledgerOid === ledgerOid;
}

/** The home and the writer of a scope that starts in this database, or starts anew as a copy. */
export function newHome(reached: Reached): { home: Home; writer: string } {
  return { home: homeAt(reached, []), writer: randomUUID() };
}

/**
 * What the journal keeps of a home, by which a restore knows that it is in the same place: in that very database, or in
 * one that has taken its name and address. They are hashes, so that the archive names no host.
 */
export function placesOf({ name, systemId, databaseOid, instance, addresses }: Home): string[] {
  const named = addresses.slice(-MOST_ADDRESSES_ARCHIVED).map((address) => [name, address]);
  return [[systemId, databaseOid, instance], ...named].map((facts) => sha256(JSON.stringify(facts)).slice(0, 16));
}

/** The home of a scope that is restored. `places` are the archive's, and one of release 0.1.0 has none. */
export function restoredHome(home: Home, places: readonly string[] | undefined): Home {
  const isSamePlace = !places || placesOf(home).some((place) => places.includes(place));
  return isSamePlace ? home : { ...home, isUndeclared: true };
}

/** Binds a scope that has no home, and notes a new address or a restart. The caller has found no sign of a copy. */
export async function noteHome(database: Database, scope: Scope, reached: Reached): Promise<Scope> {
  const { home, writer } = scope;
  const isKnownAddress = home?.addresses.includes(reached.address);
  if (reached.isStandby || (isKnownAddress && home?.instance === reached.instance)) return scope;
  // The folder may have been copied from another machine. With its own writer, the archive tells the two apart.
  const isNew = !home || !writer || (reached.kind === 'folder' && !isKnownAddress);
  await replaceHome(database, scope, isNew ? newHome(reached) : { home: homeAt(reached, home.addresses), writer });
  return scopeSchema.parse(await findScope(database, scope));
}

/** Makes this database the home. Its new writer lets the former home find that it was replaced. */
export async function moveHome(database: Database, scope: Scope, reached: Reached): Promise<void> {
  // It may be the same server by a new address, and then the others must go on working.
  const kept = scope.home && reached.kind !== 'folder' && hasSameFiles(scope.home, reached) ? scope.home.addresses : [];
  await replaceHome(database, scope, { home: homeAt(reached, kept), writer: randomUUID() });
}

function homeAt(reached: Reached, earlier: readonly string[]): Home {
  const { name, systemId, databaseOid, ledgerOid, majorVersion, instance, address } = reached;
  const others = earlier.filter((other) => other !== address && !(isArn(other) && isArn(address)));
  const addresses = [...others, address].slice(-MOST_ADDRESSES);
  return { name, systemId, databaseOid, ledgerOid, majorVersion, instance, addresses };
}
