import type { Env } from '../files/text/secrets.js';
import { dbtVariable, flagsIn, isFalse } from '../project/flags.js';
import type { Project } from '../project/manifest.js';
import { withFlags } from '../project/warnings.js';
import { PayloadError } from './payloads.js';

/** They stand for flags that a deployed run does not take. */
const REFUSED = `FULL_REFRESH EMPTY STORE_FAILURES SAMPLE EVENT_TIME_START EVENT_TIME_END INDIRECT_SELECTION
  RESOURCE_TYPES EXCLUDE_RESOURCE_TYPES DEFER FAVOR_STATE STATE DEFER_STATE`.split(/\s+/);

/** The project under the `DBT_*` variables of the function's own environment. */
export function withVariables(project: Project, env: Env): Project {
  const refused = REFUSED.map((key) => dbtVariable(env, key)).find((variable) => variable && !isFalse(variable.value));
  if (refused) {
    throw new PayloadError(`A deployed run cannot follow ${refused.name}. Remove it from the function's environment.`);
  }
  return withFlags(project, flagsIn(env));
}
