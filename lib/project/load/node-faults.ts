/** Faults that stop only their own node. It stays in the graph, fails when it is selected, and its descendants are skipped. */
import type { ErrorCode } from '../../error-codes.js';
import { type Location, UsageError } from '../../errors.js';
import type { Hook, NodeFault } from '../manifest.js';
import { STAYS_WITH_DBT } from '../stays-with-dbt.js';

/** Something is missing, or not supported. Any other fault stops the parse, as it does dbt's. */
const OF_ONE_NODE: readonly ErrorCode[] = [
  'bad_config',
  'template_limit',
  'template_undefined',
  'unknown_macro',
  'unknown_test',
  'unsupported',
];

const ELEMENTARY = 'elementary';
const NO_ELEMENTARY = `Elementary needs dbt's Python objects. Take it out of packages.yml, with its tests. ${STAYS_WITH_DBT}`;

/** Rethrows the error, unless it concerns one node only. */
export function faultOf(error: unknown): NodeFault {
  if (error instanceof UsageError && OF_ONE_NODE.includes(error.code))
    return { code: error.code, message: error.message };
  throw error;
}

export function unsupported(message: string, location: Location): NodeFault {
  return faultOf(new UsageError('unsupported', message, { location }));
}

export function elementaryFault(
  packageName: string,
  testName: string | undefined,
  location: Location,
): NodeFault | undefined {
  const isElementary = packageName === ELEMENTARY || testName?.startsWith(`${ELEMENTARY}.`);
  return isElementary ? unsupported(NO_ELEMENTARY, location) : undefined;
}

/** Elementary's hooks would record the run. One refusal takes their place, last, so that all else is done first. */
export function withoutElementary(hooks: readonly Hook[], moment: 'start' | 'end'): Hook[] {
  const own = hooks.find((hook) => hook.package === ELEMENTARY);
  const others = hooks.filter((hook) => hook.package !== ELEMENTARY);
  if (!own || moment === 'start') return others;
  const text = `{{ exceptions.raise_not_implemented(${JSON.stringify(NO_ELEMENTARY)}) }}`;
  return [...others, { ...own, template: { ...own.template, text } }];
}
