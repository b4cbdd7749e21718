/**
 * Compares two versions of a contract, and says which changes would break a consumer.
 */
import type { Contract, ContractObject, Property, SodaFile } from '../../project/contract.js';
import { canonical, type Mapping } from '../read/document.js';
import { nestedPartsOf } from '../read/nested-parts.js';
import type { Odcs, OdcsElement } from '../read/odcs.js';
import { breaking, type Change, fromTo, harmless, match, type Note, noteOtherKeys, tightened } from './change.js';
import { noteFlag, noteProperty } from './property-changes.js';
import { noteRules, noteServiceLevels } from './rule-changes.js';

export interface Version {
  readonly contract: Contract;
  readonly document: Odcs;
}

export interface ContractDiff {
  readonly contract: string;
  readonly file: string;
  readonly team: string | null;
  /** The versions. Null where the contract is new, or gone, and for a Soda file. */
  readonly from: string | null;
  readonly to: string | null;
  readonly breaking: boolean;
  /** False for a breaking change without a new major version. */
  readonly allowed: boolean;
  readonly changes: readonly Change[];
}

/** An element of the model, beside the one of the document that it was made from. */
type WithSource<T> = T & { readonly source: OdcsElement | undefined };
type NoteAt = (where: string) => Note;

const JUDGED_KEYS = ['id', 'version', 'status', 'apiVersion', 'schema', 'slaProperties', 'slaDefaultElement', 'price'];
const DESCRIBING_KEYS = [
  'description',
  'businessName',
  'tags',
  'examples',
  'authoritativeDefinitions',
  'customProperties',
];

export function diffContracts(before: Version | undefined, after: Version | undefined): ContractDiff {
  const changes: Change[] = [];
  const at: NoteAt = (where) => (change) => changes.push({ where, ...change });
  if (before && after) noteContract(at, before, after);
  else if (after) at('contract')(harmless('it is new'));
  else if (isRetired(before?.contract)) at('contract')(harmless('it was removed'));
  else at('contract')(breaking('it was removed without being retired first'));

  const [old, current] = [before?.contract, after?.contract];
  const breaks = changes.some((change) => change.breaking);
  return {
    contract: (current ?? old)?.id ?? '',
    file: (current ?? old)?.file ?? '',
    team: current?.team ?? old?.team ?? null,
    from: old?.version ?? null,
    to: current?.version ?? null,
    breaking: breaks,
    allowed: !breaks || majorOf(current?.version) > majorOf(old?.version),
    changes: changes.sort((a, b) => Number(b.breaking) - Number(a.breaking)),
  };
}

/** A Soda file has no version that could announce a break, so its changes are listed and always allowed. */
export function diffSodaFiles(before: SodaFile | undefined, after: SodaFile | undefined): ContractDiff {
  const changes: Change[] = [];
  const tables = new Set([before, after].flatMap((soda) => soda?.tables.map(({ table }) => table) ?? []));
  for (const table of tables) {
    const [old = [], current = []] = [before, after].map((soda) =>
      soda?.tables.flatMap((section) => (section.table === table ? section.rules : [])),
    );
    noteRules(
      (rule) => (change) => changes.push({ where: table ? `${table}: ${rule}` : rule, ...change }),
      old,
      current,
    );
  }
  const file = (after ?? before)?.file ?? '';
  const breaks = changes.some((change) => change.breaking);
  return { contract: file, file, team: null, from: null, to: null, breaking: breaks, allowed: true, changes };
}

/** NaN for a version that does not start with a number. */
export function majorOf(version: string | null | undefined): number {
  return Number.parseInt(version?.replace(/^v/i, '') ?? '', 10);
}

function isRetired(contract: Contract | undefined): boolean {
  return contract?.status.toLowerCase() === 'retired';
}

function noteContract(at: NoteAt, before: Version, after: Version): void {
  const [from, to, note] = [before.document, after.document, at('contract')];
  if (from.id !== to.id) note(breaking(fromTo('id', from.id, to.id)));
  if (from.status !== to.status)
    note((isRetired(after.contract) ? breaking : harmless)(fromTo('status', from.status, to.status)));
  if (canonical(from.price) !== canonical(to.price)) note(harmless('price changed', 'Tell those who pay it.'));
  noteMetadata(
    note,
    from,
    to,
    Object.keys({ ...from, ...to }).filter((key) => !JUDGED_KEYS.includes(key)),
  );
  noteServiceLevels(at, from, to);

  const [old, current] = [
    withSources(before.contract.objects, from.schema),
    withSources(after.contract.objects, to.schema),
  ];
  for (const [a, b] of pairElements(at, '', old, current, ({ table }) => table)) noteObject(at, a, b);
}

function noteObject(at: NoteAt, before: WithSource<ContractObject>, after: WithSource<ContractObject>): void {
  const note = at(after.name);
  const [key, newKey] = [before.primaryKey.join(', '), after.primaryKey.join(', ')];
  if (key !== newKey)
    note((key ? breaking : tightened)(fromTo('the primary key', key || undefined, newKey || undefined)));
  noteFlag(note, 'strict', before.strict, after.strict);
  noteProperties(at, after.name, before, after);
  noteRules((rule) => at(`${after.name}: ${rule}`), before.rules, after.rules);
  noteOtherKeys(note, before, after, ['id', 'name', 'table', 'primaryKey', 'strict', 'properties', 'rules', 'source']);
}

function noteProperties(
  at: NoteAt,
  path: string,
  before: WithSource<Pick<Property, 'properties'>>,
  after: typeof before,
): void {
  const [old = [], current = []] = [before, after].map(({ properties, source }) =>
    withSources(properties, source?.properties),
  );
  for (const [from, to] of pairElements(at, `${path}.`, old, current, ({ column }) => column)) {
    notePair(at, `${path}.${to.name}`, from, to);
  }
}

function notePair(at: NoteAt, path: string, before: WithSource<Property>, after: WithSource<Property>): void {
  const [{ source: _old, ...from }, { source: _current, ...to }] = [before, after];
  noteProperty(at(path), from, to);
  noteProperties(at, path, before, after);
  for (const step of ['items', 'keys', 'values'] as const) {
    const [old, current] = [before, after].map(({ [step]: part, source }) => {
      const written = source && nestedPartsOf(source, []).find((one) => one.step === step);
      return part && { ...part, source: written?.element };
    });
    if (old && current) notePair(at, step === 'items' ? `${path}[]` : `${path}{${step}}`, old, current);
    else noteFlag(at(path), step, Boolean(old), Boolean(current));
  }
}

/** Matches by id, then by name, then by physical name, and notes what became of the names. */
function pairElements<T extends WithSource<Pick<Property, 'id' | 'name'>>>(
  at: NoteAt,
  prefix: string,
  before: readonly T[],
  after: readonly T[],
  physical: (element: T) => string,
): [T, T][] {
  const { pairs, removed, added } = match(before, after, [({ id }) => id, ({ name }) => name, physical]);
  for (const { name } of removed) at(prefix + name)(breaking('it was removed'));
  for (const { name } of added) at(prefix + name)(harmless('it was added'));
  for (const [from, to] of pairs) {
    const note = at(prefix + to.name);
    if (physical(from) !== physical(to)) note(breaking(fromTo('its physical name', physical(from), physical(to))));
    else if (from.name !== to.name) note(harmless(`it was renamed from ${from.name}, with the same physical name`));
    noteMetadata(note, from.source ?? {}, to.source ?? {}, DESCRIBING_KEYS);
  }
  const places = pairs.map(([, to]) => after.indexOf(to));
  if (places.some((place, index) => place < (places[index - 1] ?? 0)))
    at(prefix.slice(0, -1) || 'contract')(harmless('the order changed'));
  return pairs;
}

function noteMetadata(note: Note, before: Mapping, after: Mapping, keys: readonly string[]): void {
  const changed = keys.filter((key) => canonical(before[key]) !== canonical(after[key]));
  if (changed.length > 0) note(harmless(`${changed.join(', ')} changed`));
}

function withSources<T>(elements: readonly T[], sources: readonly OdcsElement[] = []): WithSource<T>[] {
  return elements.map((element, index) => ({ ...element, source: sources[index] }));
}
