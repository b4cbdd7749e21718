import type { YamlPath } from '../../files/yaml/yaml.js';
import type { Report } from './document.js';
import type { OdcsElement } from './odcs.js';

/** Where a rule is declared. */
export interface RuleLocation {
  readonly object: OdcsElement;
  readonly column?: string | undefined;
  readonly path: YamlPath;
  readonly report: Report;
}
