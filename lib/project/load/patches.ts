import { z } from 'zod';
import { formatLocation, UsageError } from '../../errors.js';
import { didYouMean } from '../../files/text/suggest.js';
import { isDataMap, listOf, mapOf, textOf } from '../data.js';
import type { ProjectNode } from '../manifest.js';
import { versionData } from './calls.js';
import { Config, type Setting, settingsIn } from './config.js';
import type { Draft } from './drafts.js';
import type { Loader } from './loader.js';
import { descriptionOf, type PropertiesEntry, settingsOf } from './properties.js';
import { flag, name, word } from './schemas.js';
import type { YamlValue } from './yaml-value.js';

/** Properties that only templates have a use for. */
const TEMPLATE_PROPERTIES = ['access', 'group', 'latest_version', 'deprecation_date', 'constraints', 'time_spine'];

const date = z.string().refine((text) => !Number.isNaN(Date.parse(text)), 'must be a date, such as 2026-01-31');

/** An entry as it applies to one node: a versioned model has one for each version. */
export interface Patch {
  readonly entry: PropertiesEntry;
  /** The entry, and then the version's own part. */
  readonly parts: readonly YamlValue[];
  readonly columns: readonly YamlValue[];
  /** The names that the node's file may have. */
  readonly stems: readonly string[];
  readonly version?: ProjectNode['version'];
  readonly latestLabel?: string | undefined;
}

export function patchesOf(entry: PropertiesEntry): Patch[] {
  const { yaml } = entry;
  const columns = yaml.get('columns').items();
  const versions = entry.kind === 'model' ? yaml.get('versions').items() : [];
  for (const part of [yaml, ...versions]) part.get('deprecation_date').optional(date);
  if (versions.length === 0) return [{ entry, parts: [yaml], columns, stems: [entry.name] }];
  const labelOf = (value: YamlValue): string =>
    isDataMap(value.data) ? value.as(name) : textOf(value.data ?? value.as(name));
  const labels = versions.map((version) => labelOf(version.get('v')));
  const highest = labels.toSorted((a, b) => Number(a) - Number(b) || (a < b ? -1 : 1)).at(-1);
  const latest = yaml.get('latest_version').data === null ? highest : labelOf(yaml.get('latest_version'));
  if (!labels.includes(latest ?? '')) {
    throw new UsageError('invalid_config', `latest_version must be one of the versions: ${labels.join(', ')}.`, {
      location: yaml.get('latest_version').location,
    });
  }
  return versions.map((part, index) => {
    const label = labels[index] ?? '';
    const stem = part.get('defined_in').optional(word) ?? `${entry.name}_v${label}`;
    const stems = label === latest ? [stem, entry.name] : [stem];
    const version = { label, latest: label === latest };
    return { entry, parts: [yaml, part], columns: versionColumns(columns, part), stems, version, latestLabel: latest };
  });
}

function versionColumns(inherited: readonly YamlValue[], version: YamlValue): YamlValue[] {
  const items = version.get('columns').items();
  const added = items.filter((item) => item.get('name').data !== null);
  const { include = 'all', exclude } = mapOf(items.find((item) => !added.includes(item))?.data);
  const dropped = [...listOf(exclude), ...added.map((column) => column.get('name').data)];
  const kept = inherited.filter((column) => {
    const { data } = column.get('name');
    return (include === 'all' || include === '*' || listOf(include).includes(data)) && !dropped.includes(data);
  });
  return [...kept, ...added];
}

/** Each draft with what its properties say. */
export function withPatches(loader: Loader, drafts: readonly Draft[], patches: readonly Patch[]): Draft[] {
  const byName = new Map<string, Draft[]>();
  for (const draft of drafts) {
    const key = `${draft.kind}.${draft.name}`;
    byName.set(key, [...(byName.get(key) ?? []), draft]);
  }
  const applied = new Map<Draft, Patch>();
  for (const patch of patches) {
    const { entry } = patch;
    const named = patch.stems.map((stem) => byName.get(`${entry.kind}.${stem}`)).find(Boolean) ?? [];
    const inPackage = named.filter((draft) => draft.package === entry.package);
    if (named.length === 0) noteUnmatched(loader, patch, drafts);
    else warnOfModelProperties(loader, entry);
    // A project may disable a package's node and put its own in that place, which inherits the description.
    const isReplaced = entry.package !== loader.root && inPackage.some((draft) => isDisabledByConfig(loader, draft));
    const replacements = isReplaced
      ? named.filter((draft) => draft.package === loader.root && !applied.has(draft))
      : [];
    for (const draft of inPackage.length > 0 ? [...inPackage, ...replacements] : named) {
      const earlier = applied.get(draft)?.entry.yaml.location;
      if (earlier) {
        throw new UsageError(
          'duplicate_name',
          `${entry.name} is also described at ${formatLocation(earlier)}. Merge the two.`,
          {
            location: entry.yaml.location,
          },
        );
      }
      applied.set(draft, patch);
    }
  }
  return drafts.map((draft) => withPatch(draft, applied.get(draft)));
}

function isDisabledByConfig(loader: Loader, { package: of, kind, fqn, location }: Draft): boolean {
  return new Config(loader.withProjectSettings(of, kind, fqn, []), location).read('enabled', flag) === false;
}

function noteUnmatched(loader: Loader, { entry, stems }: Patch, drafts: readonly Draft[]): void {
  const hint = didYouMean(
    entry.name,
    drafts.flatMap((draft) => (draft.kind === entry.kind ? draft.name : [])),
  );
  // Ignoring what was meant to define a snapshot would leave its history unrecorded.
  if (entry.kind === 'snapshot' && !hint && entry.yaml.get('config').get('strategy').data !== null) {
    throw new UsageError(
      'invalid_snapshot',
      `The snapshot ${entry.name} has no query. Add relation: source('…', '…') or relation: ref('…').`,
      { location: entry.yaml.location },
    );
  }
  const other = drafts.find(({ kind, name }) => name === entry.name && kind !== 'test');
  const fix = other ? ` Describe the ${other.kind} under ${other.kind}s.` : hint;
  loader.warn(
    other ? 'WrongResourceSchemaFile' : 'NoNodeForYamlKey',
    `There is no ${entry.kind} named ${stems[0]}, so its properties are passed over.${fix}`,
    entry.yaml.location,
  );
}

function warnOfModelProperties(loader: Loader, { kind, name, yaml }: PropertiesEntry): void {
  if (kind !== 'seed' && kind !== 'snapshot') return;
  for (const key of ['access', 'constraints'].filter((one) => listOf(yaml.get(one).data).length > 0)) {
    loader.warn('ValidationWarning', `Only a model has ${key}. Remove it from ${name}.`, yaml.get(key).location);
  }
}

function withPatch(draft: Draft, patch: Patch | undefined): Draft {
  if (!patch) return draft;
  const { entry, parts, columns, version } = patch;
  const shown = parts
    .flatMap((part) => Object.entries(mapOf(part.data)))
    .filter(([key]) => TEMPLATE_PROPERTIES.includes(key));
  const properties = { ...Object.fromEntries(shown), patch_path: `${entry.package.name}://${entry.file.path}` };
  const patched = {
    ...draft,
    properties,
    propertiesFault: entry.fault,
    settings: parts.flatMap((part) => [...(entry.kind === 'model' ? accessSettings(part) : []), ...settingsOf(part)]),
    besideConfig: parts.flatMap(settingsIn),
    description: parts.map(descriptionOf).findLast((text) => text !== undefined),
    columns,
    constraints: parts.map((part) => part.get('constraints').items()).findLast((items) => items.length > 0) ?? [],
  };
  if (!version) return patched;
  return {
    ...patched,
    id: `model.${draft.package.name}.${entry.name}.v${version.label}`,
    name: entry.name,
    fqn: [...draft.fqn.slice(0, -1), entry.name, `v${version.label}`],
    version,
    properties: { ...properties, version: versionData(version.label), latest_version: versionData(patch.latestLabel) },
  };
}

/** dbt takes these beside a model's `config` too. */
function accessSettings(part: YamlValue): Setting[] {
  return settingsIn(part).filter(({ key }) => key === 'access' || key === 'group');
}
