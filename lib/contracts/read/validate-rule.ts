import { z } from 'zod';
import type { Problem } from '../../files/validate.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import { mappingOf } from './document.js';
import { annotations } from './metadata-schemas.js';
import { METRICS, OPERATORS } from './odcs.js';
import { isDistinct, mapping, number, problemsOf, text } from './schema-parts.js';

const pair = z
  .array(z.number())
  .length(2, 'must hold two numbers, such as [1, 10]')
  .refine(isDistinct, 'has equal ends. Use mustBe or mustNotBe')
  .optional();

const operators = {
  mustBe: z.unknown().optional(),
  mustNotBe: z.unknown().optional(),
  mustBeGreaterThan: number,
  mustBeGreaterOrEqualTo: number,
  mustBeLessThan: number,
  mustBeLessOrEqualTo: number,
  mustBeBetween: pair,
  mustNotBeBetween: pair,
};

const ruleKeys = {
  ...annotations,
  name: text,
  type: z.enum(['text', 'library', 'sql', 'custom']).optional(),
  dimension: z
    .enum(['accuracy', 'completeness', 'conformity', 'consistency', 'coverage', 'timeliness', 'uniqueness'])
    .optional(),
  businessImpact: text,
  method: text,
  schedule: text,
  scheduler: text,
  severity: text,
  unit: text,
};

/** What ODCS 3.1 refuses in a quality rule, held to the form that it claims. */
export function ruleProblems(rule: unknown, path: YamlPath): Problem[] {
  const given = mappingOf(rule);
  const { type, metric } = given;
  const isLibrary = type === 'library' || metric !== undefined;
  const hasOperator = isLibrary || type === 'sql';
  if (!ruleKeys.type.safeParse(type).success) return problemsOf(z.looseObject(ruleKeys), rule, path);
  if (type === undefined && !isLibrary && ['query', 'engine', 'rule', ...OPERATORS].some((key) => key in given)) {
    const fix = 'query' in given ? 'type: sql' : 'engine' in given ? 'type: custom' : 'a metric, such as nullValues';
    return [{ path, text: `The rule does not say what it is. Add ${fix}.` }];
  }
  const schema = z.strictObject({
    ...ruleKeys,
    ...(hasOperator ? operators : {}),
    ...(isLibrary ? { metric: z.enum(METRICS), rule: text, arguments: mapping.optional() } : {}),
    ...(type === 'sql' ? { query: z.string() } : {}),
    ...(type === 'custom' ? { engine: z.string(), implementation: z.union([z.string(), mapping]) } : {}),
  });
  const problems = problemsOf(schema, rule, path);
  const used = OPERATORS.filter((operator) => operator in given);
  if (hasOperator && used.length > 1) {
    problems.push({
      path,
      text: `The rule has ${used.join(' and ')}. Keep one: use mustBeBetween, or write two rules.`,
    });
  } else if (hasOperator && used.length === 0 && problems.length === 0) {
    problems.push({ path, text: 'The rule has no operator. Add one, such as mustBe: 0.' });
  }
  return problems;
}
