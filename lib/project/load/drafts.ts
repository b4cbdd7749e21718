import { z } from 'zod';
import type { Location, UsageError } from '../../errors.js';
import type { DataMap } from '../data.js';
import type { NodeFault, ProjectNode, Template } from '../manifest.js';
import type { Reference } from '../references.js';
import { STAYS_WITH_DBT } from '../stays-with-dbt.js';
import type { Setting } from './config.js';
import { seedFiles } from './data-files.js';
import type { ProjectPath } from './files.js';
import type { Loader } from './loader.js';
import { unsupported } from './node-faults.js';
import type { Package } from './project-file.js';
import type { PropertiesEntry } from './properties.js';
import type { YamlValue } from './yaml-value.js';

/** A node as its files give it, before any template is rendered. */
export interface Draft {
  readonly kind: 'model' | 'seed' | 'snapshot' | 'test';
  readonly id: string;
  readonly name: string;
  readonly package: Package;
  readonly fqn: readonly string[];
  readonly location: Location;
  /** A seed has none. */
  readonly template?: Template;
  /** Those of its properties file. */
  readonly settings: readonly Setting[];
  /** Every key of its entry in that file. */
  readonly besideConfig?: readonly Setting[];
  readonly description?: string;
  readonly columns: readonly YamlValue[];
  readonly constraints: readonly YamlValue[];
  readonly version?: ProjectNode['version'];
  readonly properties?: DataMap;
  /** It is of a kind that annals cannot run. */
  readonly fault?: NodeFault;
  /** Of its properties. It counts only if the node is enabled. */
  readonly propertiesFault?: UsageError | undefined;
  readonly generic?: { readonly name: string; readonly arguments: DataMap; readonly tested: Reference };
}

/** The models, seeds, snapshots and singular tests of every package, before their properties are applied. */
export function readDrafts(loader: Loader, entries: readonly PropertiesEntry[]): Draft[] {
  return [
    ...loader.packages.flatMap((of) => fileDrafts(loader, of)),
    ...entries.flatMap((entry) => (entry.kind === 'snapshot' ? yamlSnapshot(entry) : [])),
  ];
}

export function draftOf(
  kind: Draft['kind'],
  of: Package,
  steps: readonly string[],
  location: Location,
  text?: string,
): Draft {
  const nodeName = steps.at(-1) ?? '';
  return {
    kind,
    id: `${kind}.${of.name}.${nodeName}`,
    name: nodeName,
    package: of,
    fqn: [of.name, ...steps],
    location,
    template: text === undefined ? undefined : { text, file: location.file, line: location.line ?? 1 },
    settings: [],
    columns: [],
    constraints: [],
  };
}

function fileDrafts(loader: Loader, of: Package): Draft[] {
  const whole = (kind: Draft['kind'], { path: file, folders, stem }: ProjectPath): Draft =>
    draftOf(kind, of, [...folders, stem], { file }, kind === 'seed' ? undefined : loader.files.text(file));
  return [
    ...seedFiles(loader, of).map((file) => whole('seed', file)),
    ...loader.list(of, ['model'], ['sql']).map((file) => whole('model', file)),
    ...loader.list(of, ['model'], ['py']).flatMap((file) => pythonModel(whole('model', file))),
    ...loader.list(of, ['function'], ['sql', 'py']).map((file) => userFunction(whole('model', file))),
    ...loader.list(of, ['snapshot'], ['sql']).flatMap((file) => snapshotsIn(loader, whole('snapshot', file))),
    ...loader
      .list(of, ['test'], ['sql'])
      .filter(({ folders }) => folders[0] !== 'generic' && folders[0] !== 'fixtures')
      .map((file) => whole('test', file)),
  ];
}

/** Its calls of `dbt.ref`, `dbt.source` and `dbt.config` take only literals, and so read as Jinja too. */
function pythonModel(whole: Draft): Draft[] {
  const { template, location } = whole;
  if (!template || !/^def model\(/m.test(template.text)) return [];
  const calls = template.text.replace(/(?:^|\s)#.*/g, '').match(/(?<=\bdbt\.)(?:ref|source|config)\([^()]*\)/g) ?? [];
  const text = ["config(materialized='table')", ...calls].map((call) => `{{ ${call} }}`).join('');
  const fault = unsupported(
    `Python models cannot run in PostgreSQL. Write it in SQL, or exclude it. ${STAYS_WITH_DBT}`,
    location,
  );
  return [{ ...whole, template: { ...template, text }, fault }];
}

/** It stands in the graph as a model, so that a build does not pass without it. */
function userFunction(whole: Draft): Draft {
  const message =
    'annals does not build functions. Create it in an on-run-start hook, and list the file in .dbtignore.';
  return { ...whole, template: undefined, fault: unsupported(message, whole.location) };
}

/** The file's blocks; without any, the file itself, unless it holds only comments. */
function snapshotsIn(loader: Loader, whole: Draft): Draft[] {
  const { file } = whole.location;
  const text = whole.template?.text ?? '';
  const blocks = loader.blocksOf(file, true).filter(({ tag }) => tag === 'snapshot');
  if (blocks.length === 0) return text.replace(/\{#.*?#\}|\/\*.*?\*\/|--[^\n]*/gs, '').trim() === '' ? [] : [whole];
  return blocks.map((block) =>
    draftOf('snapshot', whole.package, [...whole.fqn.slice(1), block.name], { file, line: block.bodyLine }, block.body),
  );
}

const relationCall = z
  .string()
  .transform((text) => text.replace(/^\s*\{\{(.*)\}\}\s*$/s, '$1').trim())
  .pipe(z.string().regex(/^[\w.]+\s*\(.*\)$/s, "must be a call such as source('app', 'orders') or ref('orders')"));

function yamlSnapshot({ yaml, package: of, file, name: snapshotName }: PropertiesEntry): Draft[] {
  const relation = yaml.get('relation');
  const call = relation.optional(relationCall);
  if (call === undefined) return [];
  return [draftOf('snapshot', of, [...file.folders, snapshotName], relation.location, `select * from {{ ${call} }}`)];
}
