/**
 * Reads one contract file. Other formats are converted to ODCS 3.1, which is validated and then normalised into the
 * model that checks use. Problems are collected as findings, each with its line.
 */
import { posix } from 'node:path';
import { formatLocation, type Location, messageWithoutLocation, UsageError } from '../../errors.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import type { Contract, SodaFile } from '../../project/contract.js';
import { keptFormOf } from '../kept-text.js';
import { copyOf, isMapping, type Mapping, parseDocument, type Report } from './document.js';
import { fromDcs } from './from-dcs.js';
import { objectsOf, withDistinctNames } from './normalise.js';
import type { Odcs } from './odcs.js';
import { type ProjectPlace, ReferredFiles, type TextSource } from './referred-files.js';
import { isSodaFile, sodaTables } from './soda.js';
import { isOdcs30, upgrade } from './upgrade.js';
import { validateOdcs } from './validate-odcs.js';

export interface Finding extends Location {
  readonly severity: Parameters<Report>[0];
  /** A JSON pointer into the file. */
  readonly path: string;
  readonly message: string;
}

/** A file with an error gives only its findings, and the id that it claims. */
export interface ContractFile {
  readonly file: string;
  readonly findings: readonly Finding[];
  readonly claimedId?: unknown;
  /** Its own path and those that its `$ref`s name, from the project's folder. */
  readonly path?: string;
  readonly referredFiles?: readonly string[];
  /** False for a file that holds only definitions, or no contract. */
  readonly declaresRules?: boolean;
  readonly contract?: Contract;
  /** The contract in the keys of ODCS 3.1. */
  readonly document?: Odcs;
  readonly soda?: SodaFile;
}

const MOST_SHOWN = 10;
const DECLARING_KEYS = ['apiVersion', 'models', 'quality', 'schema'];

/** Upgrades, validates and lints a contract of any format, or a Soda file. */
export function readContractFile(
  file: string,
  source: TextSource,
  place: ProjectPlace = { path: file, source },
): ContractFile {
  const { findings, text, content = {}, referred, document, soda, report } = readDocument(file, source, place);
  const neighbour = (name: string): Odcs | undefined => {
    const beside = (own: string): string => posix.join(posix.dirname(own), name);
    return readDocument(beside(file), source, { ...place, path: beside(place.path) }).document;
  };
  const objects = document && objectsOf({ document, neighbour }, report);
  findings.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const isContract = 'apiVersion' in content || 'dataContractSpecification' in content;
  const read = {
    file,
    findings: [...new Map(findings.map((finding) => [JSON.stringify(finding), finding])).values()],
    path: place.path,
    referredFiles: referred?.paths,
    declaresRules: isContract && DECLARING_KEYS.some((key) => key in content),
  };
  if (findings.some(({ severity }) => severity === 'error')) return { ...read, claimedId: content.id };
  if (!document || !objects || !referred) return { ...read, soda };
  const { id, version, status, name } = document;
  const kept = keptFormOf(text, content, referred.parts);
  const contract = { id, version, status, name, team: teamOf(document), file, ...kept, objects };
  return { ...read, document, contract: JSON.parse(JSON.stringify(contract)) };
}

/** @throws UsageError `invalid_contract` if any is an error */
export function refuseErrors(findings: readonly Finding[]): void {
  const errors = findings.filter(({ severity }) => severity === 'error');
  const [first, ...rest] = errors.slice(0, MOST_SHOWN);
  if (!first) return;
  const lines = [first.message, ...rest.map((error) => `${formatLocation(error)}: ${error.message}`)];
  if (errors.length > MOST_SHOWN) lines.push(`For ${errors.length - MOST_SHOWN} more, run annals contract lint.`);
  throw new UsageError('invalid_contract', lines.join('\n'), { location: { file: first.file, line: first.line } });
}

interface DocumentRead {
  readonly findings: Finding[];
  readonly text: string;
  /** Takes paths in `document`. */
  readonly report: Report;
  readonly document?: Odcs | undefined;
  readonly soda?: SodaFile;
  /** As it was written. */
  readonly content?: Mapping;
  readonly referred?: ReferredFiles;
}

function readDocument(file: string, source: TextSource, place: ProjectPlace): DocumentRead {
  const findings: Finding[] = [];
  let lineOf = (_path: YamlPath): number | undefined => undefined;
  const report: Report = (severity, path, message) => {
    findings.push({ severity, file, line: lineOf(path), path: `/${path.join('/')}`, message });
  };
  const text = source(file);
  const read = { findings, text: text ?? '', report };
  const refuse = (path: YamlPath, message: string): DocumentRead => {
    report('error', path, message);
    return read;
  };
  const refuseAt = (line: number | undefined, message: string): DocumentRead => {
    findings.push({ severity: 'error', file, line, path: '/', message });
    return read;
  };
  if (text === undefined) return refuse([], 'There is no such file.');
  if (text.includes('\0')) return refuse([], 'The file holds a NUL character. Save it as plain text.');

  let content: unknown;
  try {
    const yaml = parseDocument(text, file);
    for (const { line, problem } of yaml.repeatedKeys) refuseAt(line, `${problem} Remove one.`);
    content = yaml.value;
    lineOf = (path) => yaml.lineOf(path) ?? 1;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return refuseAt(error.location?.line, messageWithoutLocation(error));
  }
  if (!isMapping(content)) return refuse([], 'This is no contract. Draft one with annals contract generate TABLE.');
  if (isSodaFile(content)) {
    const tables = sodaTables(content, report).map(({ table, rules }) => ({ table, rules: withDistinctNames(rules) }));
    return { ...read, soda: JSON.parse(JSON.stringify({ file, tables })) };
  }
  if (/^v?2\./.test(String(content.apiVersion))) {
    return refuse(['apiVersion'], 'ODCS 2 has another layout, which annals does not read. Rewrite it for v3.1.0.');
  }
  const referred = new ReferredFiles(place, content);
  return { ...read, content, referred, ...asOdcs(content, referred, report) };
}

function asOdcs(
  content: Mapping,
  referred: ReferredFiles,
  reportInFile: Report,
): Pick<DocumentRead, 'document' | 'report'> {
  let [document, report] = [content, reportInFile];
  if ('dataContractSpecification' in content) {
    const converted = fromDcs(content, referred, reportInFile);
    document = converted.document;
    report = (severity, path, message) => reportInFile(severity, converted.origin(path), message);
    report(
      'notice',
      [],
      'The Data Contract Specification is deprecated. Convert the file with annals contract import.',
    );
  } else if (isOdcs30(content)) {
    document = copyOf(content);
    const changes = upgrade(document);
    report(
      'notice',
      ['apiVersion'],
      `ODCS 3.0 is read as 3.1${changes.length > 0 ? `, where ${changes.join(', ')}` : ''}.`,
    );
  }
  const problems = validateOdcs(document);
  for (const { path, text } of problems) report('error', path, text);
  return { report, document: problems.length === 0 ? (document as Odcs) : undefined };
}

function teamOf({ team }: Odcs): string | undefined {
  if (!team) return undefined;
  const { name, members = [] } = 'length' in team ? { name: undefined, members: team } : team;
  const present = members.filter(({ dateOut }) => dateOut === undefined).map(({ username }) => username);
  return name ?? (present.join(', ') || undefined);
}
