/** Which of dbt's warnings are errors, under `warn_error` and `warn_error_options`. */
import { UsageError } from '../errors.js';
import { textOf } from './data.js';
import type { ProjectFlags } from './flags.js';
import type { Manifest, Project } from './manifest.js';
import { type DbtWarning, isDeprecation, type WarningName } from './warning-names.js';

/** The project with these flags in place of its own, and with the warnings about how they were given. */
export function withFlags(project: Project, given: ProjectFlags, more: readonly DbtWarning[] = []): Project {
  if (Object.keys(given).length + more.length === 0) return project;
  const { flags, warnings = [] } = project.manifest;
  return {
    ...project,
    manifest: { ...project.manifest, flags: { ...flags, ...given }, warnings: [...warnings, ...more] },
  };
}

/** As in dbt, a name beats `Deprecations`, which beats `all`. Among equals, silence comes first and error last. */
export function treatmentOf({ flags }: Pick<Manifest, 'flags'>, name: WarningName): 'error' | 'warn' | 'silence' {
  if (flags?.warn_error) return 'error';
  const options = flags?.warn_error_options;
  if (!options) return 'warn';
  for (const key of isDeprecation(name) ? [name, 'Deprecations'] : [name]) {
    const named = (['silence', 'warn', 'error'] as const).find((treatment) => options[treatment].includes(key));
    if (named) return named;
  }
  return typeof options.error === 'string' ? 'error' : 'warn';
}

/** What to say of a warning that has become an error. */
export function asError({ name, message }: DbtWarning): string {
  return `${message} (${name} is an error under warn_error or warn_error_options.)`;
}

/** Throws if any of the warnings is an error. Otherwise gives the messages of those that are not silenced. */
export function raiseWarnings(manifest: Pick<Manifest, 'flags'>, warnings: readonly DbtWarning[]): string[] {
  const raised = warnings.filter(({ name }) => treatmentOf(manifest, name) === 'error');
  if (raised.length > 0) throw new UsageError('warning_as_error', raised.map(asError).join('\n'));
  return warnings.filter(({ name }) => treatmentOf(manifest, name) === 'warn').map(({ message }) => message);
}

/** The same for the criteria of a selection that match nothing. */
export function raiseSelectionWarnings(manifest: Manifest, messages: readonly string[]): string[] {
  return raiseWarnings(
    manifest,
    messages.map((message) => ({ name: 'NoNodesForSelectionCriteria', message })),
  );
}

/**
 * Throws if a warning about the project is an error, and otherwise gives the notes to show. Only dbt's commands and
 * the synth call it, so that history stays readable.
 */
export function checkProjectWarnings(manifest: Manifest): string[] {
  const { flags, warnings = [], notices } = manifest;
  if (flags?.warn_error && flags.warn_error_options) {
    throw new UsageError(
      'bad_usage',
      'warn_error and warn_error_options are both set, by a flag, a variable or dbt_project.yml. Keep one.',
    );
  }
  const oldKeys: DbtWarning = {
    name: 'WEOIncludeExcludeDeprecation',
    message: 'warn_error_options has include or exclude. Write error and warn.',
  };
  const dated = deprecationDates(manifest);
  const kept = raiseWarnings(manifest, [
    ...(flags?.warn_error_options?.hasOldKeys ? [oldKeys] : []),
    ...warnings,
    ...dated,
  ]);
  const silenced = warnings.map(({ message }) => message).filter((message) => !kept.includes(message));
  return [...notices.filter((notice) => !silenced.includes(notice)), ...raiseWarnings(manifest, dated)];
}

/** These depend on the day, so a deployment cannot take them from its synth. */
function deprecationDates({ nodes }: Manifest): DbtWarning[] {
  const models = Object.values(nodes).filter(({ kind }) => kind === 'model');
  return models.flatMap(({ id, name, path, properties }): DbtWarning[] => {
    if (!properties?.deprecation_date) return [];
    const date = textOf(properties.deprecation_date);
    const isPast = Date.parse(date) < Date.now();
    const state = `${isPast ? 'has been' : 'will be'} deprecated ${isPast ? 'since' : 'on'} ${date}`;
    const readers = models
      .filter(({ dependsOn }) => dependsOn.includes(id))
      .map(
        (reader): DbtWarning => ({
          name: isPast ? 'DeprecatedReference' : 'UpcomingReferenceDeprecation',
          message: `${reader.path}: ${reader.name} reads ${name}, which ${state}. Move it to another model or version.`,
        }),
      );
    const message = `${path}: The model ${name} ${state}. Disable or remove it.`;
    return isPast ? [{ name: 'DeprecatedModel', message }, ...readers] : readers;
  });
}
