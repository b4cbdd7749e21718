/** dbt's warnings, by the names that `warn_error_options` uses. */
import { z } from 'zod';
import { didYouMean } from '../files/text/suggest.js';

const list = (text: string): string[] => text.trim().split(/\s+/);

/** Those that annals can have. */
const WARNINGS = [
  'DeprecatedModel',
  'DeprecatedReference',
  'FreshnessConfigProblem',
  'InvalidConcurrentBatchesConfig',
  'InvalidMacroAnnotation',
  'JinjaLogWarning',
  'LogFreshnessResult',
  'LogTestResult',
  'MacroNotFoundForPatch',
  'MicrobatchModelNoEventTimeInputs',
  'NoNodeForYamlKey',
  'NoNodesForSelectionCriteria',
  'NoNodesSelected',
  'NodeNotFoundOrDisabled',
  'NothingToDo',
  'PackageNodeDependsOnRootProjectNode',
  'SnapshotTimestampWarning',
  'UnsupportedConstraintMaterialization',
  'UnusedResourceConfigPath',
  'UpcomingReferenceDeprecation',
  'ValidationWarning',
  'WrongResourceSchemaFile',
] as const;

/** Spellings that dbt is giving up. annals accepts them without a note, unless they are made errors. */
const DEPRECATIONS = [
  'ArgumentsPropertyInGenericTestDeprecation',
  'ConfigDataPathDeprecation',
  'ConfigLogPathDeprecation',
  'ConfigSourcePathDeprecation',
  'ConfigTargetPathDeprecation',
  'CustomOutputPathInSourceFreshnessDeprecation',
  'DuplicateYAMLKeysDeprecation',
  'ExposureNameDeprecation',
  'MFCumulativeTypeParamsDeprecation',
  'MFTimespineWithoutYamlConfigurationDeprecation',
  'MissingArgumentsPropertyInGenericTestDeprecation',
  'ModelParamUsageDeprecation',
  'ModulesItertoolsUsageDeprecation',
  'ProjectFlagsMovedDeprecation',
  'ResourceNamesWithSpacesDeprecation',
  'SourceFreshnessProjectHooksNotRun',
  'UnexpectedJinjaBlockDeprecation',
  'WEOIncludeExcludeDeprecation',
] as const;

/** A project may name these too. */
const OTHER_NAMES = list(`
  Deprecations AdapterDeprecationWarning AdapterEventWarning BehaviorChangeEvent CatalogGenerationError
  CollectFreshnessReturnSignature ConstraintNotEnforced ConstraintNotSupported DeprecationsSummary
  DepsScrubbedPackageName DepsUnpinned EnvironmentVariableRenamed GetMetaKeyWarning
  InvalidDisabledTargetInTestNode InvalidValueForField LogBatchResult LogModelResult LogSeedResult LogSnapshotResult
  MetricAttributesRenamed Note RunResultWarning RunResultWarningMessage
  SeedExceedsLimitAndPathChanged SeedExceedsLimitChecksumChanged SeedExceedsLimitSamePath SeedIncreased
  SemanticValidationFailure TypeCodeNotFound UnusedTables UnversionedBreakingChange WarnStateTargetEqual`);

const NAMES = [...WARNINGS, ...DEPRECATIONS, ...OTHER_NAMES];

export type WarningName = (typeof WARNINGS)[number] | (typeof DEPRECATIONS)[number];

export interface DbtWarning {
  readonly name: WarningName;
  readonly message: string;
}

/** A misspelt name would quietly take a gate away. Each release of dbt adds deprecations, so any of those may be named. */
const names = z.array(
  z.string().refine((name) => NAMES.includes(name) || (name.endsWith('Deprecation') && !didYouMean(name, WARNINGS)), {
    error: ({ input }) => `has ${input}, which is no warning of dbt's.${didYouMean(String(input), NAMES)}`,
  }),
);
const errors = z.union([z.enum(['all', '*']), names], { error: 'must be all, or a list of warnings' });

export const warnErrorOptions = z
  .strictObject({
    error: errors.nullish(),
    include: errors.nullish(),
    warn: names.nullish(),
    exclude: names.nullish(),
    silence: names.nullish(),
  })
  .refine(({ error, include }) => !(error && include), 'has both error and include. Keep error')
  .refine(({ warn, exclude }) => !(warn && exclude), 'has both warn and exclude. Keep warn')
  .transform(({ error, include, warn, exclude, silence }) => ({
    error: error ?? include ?? [],
    warn: warn ?? exclude ?? [],
    silence: silence ?? [],
    hasOldKeys: include !== undefined || exclude !== undefined,
  }))
  .refine(
    ({ error, warn, silence }) =>
      warn.length === 0 || typeof error === 'string' || [...error, ...silence].includes('Deprecations'),
    'has warn, which makes exceptions to "error: all". Add that, or remove warn',
  );

export function isDeprecation(name: WarningName): boolean {
  return DEPRECATIONS.some((known) => known === name);
}
