import { UsageError } from '../errors.js';
import { HostObject, str, TemplateFault, type Value } from '../jinja/index.js';
import { DBT } from './context/macro-library.js';
import { configValue, modelValue, referenceMembers } from './context/node-members.js';
import { RelationValue } from './context/relation.js';
import { operationContext, resolve } from './context/run-contexts.js';
import type { Override } from './context/template-context.js';
import { own, toValue } from './data.js';
import type { Fixture, Manifest, ModelNode, ProjectNode, RowsFixture, UnitTestNode } from './manifest.js';
import { refuseFaulty } from './node-fault.js';
import { describeReference } from './references.js';
import type { RenderedSql, RenderHost } from './rendering.js';

/** A fixture that the model's query reads by the name `cte`. */
export interface GivenInput {
  readonly node: ProjectNode;
  readonly cte: string;
  readonly fixture: RowsFixture | RenderedSql;
}

/** The query of the test's model, with each `ref`, `source` and `this` naming a fixture, and those that it named. */
export async function renderUnitTest(
  manifest: Manifest,
  test: UnitTestNode,
  host: RenderHost,
): Promise<{ query: RenderedSql; inputs: GivenInput[] }> {
  const model = manifest.nodes[test.model] as ModelNode;
  refuseFaulty(model);
  const named = new Map<ProjectNode, Fixture>();
  const standIn = (node: ProjectNode): RelationValue | undefined => {
    const fixture = own(test.given, node.id);
    if (fixture) named.set(node, fixture);
    return fixture && cteOf(node);
  };
  const config = { materialized: 'unit' };
  const members = {
    ...referenceMembers((reference) => {
      const relation = standIn(resolve(manifest, reference, test.package));
      if (relation) return relation;
      const fix = `Add "input: ${describeReference(reference)}" under given in ${test.path}, with rows: [] if it needs none.`;
      throw new UsageError('bad_config', `The unit test ${test.name} gives no rows for this input. ${fix}`, {
        location: reference.location,
      });
    }),
    this: null,
    schema: model.relation.schema,
    config: configValue(() => config),
    model: modelValue({ ...test, config, template: model.template }, host.database),
    is_incremental: (): never => {
      throw new TemplateFault(`The unit test ${test.name} needs is_incremental under overrides and macros.`);
    },
  };
  const override: Override = (name, packageName, original) =>
    name === 'this' && packageName === undefined
      ? (standIn(model)?.str() ?? null)
      : overridden(test, name, packageName, original);
  const context = operationContext(withVars(manifest, test), test.package, host, members, override);
  const { text, locate } = await context.render(model.template);

  const inputs: GivenInput[] = [];
  for (const [node, fixture] of named) {
    const cte = cteOf(node).str();
    if ('rows' in fixture) inputs.push({ node, cte, fixture });
    else {
      const rendered = await operationContext(manifest, node.package, host, members).render(fixture.query);
      inputs.push({ node, cte, fixture: { sql: rendered.text, locate: rendered.locate } });
    }
  }
  return { query: { sql: text, locate }, inputs };
}

function cteOf(node: ProjectNode): RelationValue {
  return RelationValue.cte(node.kind === 'source' ? `${node.sourceName}__${node.name}` : node.relation.name);
}

function withVars(manifest: Manifest, { package: packageName, overrides }: UnitTestNode): Manifest {
  if (Object.keys(overrides.vars).length === 0) return manifest;
  const vars = { ...own(manifest.vars, packageName), ...overrides.vars };
  return { ...manifest, vars: { ...manifest.vars, [packageName]: vars } };
}

/** A macro returns its override, and any other name stands for it. dbt's own macros are reached with or without `dbt.`. */
function overridden(
  { overrides }: UnitTestNode,
  name: string,
  packageName: string | undefined,
  original: Value,
): Value {
  const keys = (packageName ?? DBT) === DBT ? [name, `${DBT}.${name}`] : [`${packageName}.${name}`];
  const data = keys.map((key) => own(overrides.macros, key)).find((found) => found !== undefined);
  if (data !== undefined) return isCallable(original) ? () => toValue(data) : toValue(data);
  if (name !== 'env_var') return original;
  return (args, kwargs, call) => {
    const value = own(overrides.env, str(args[0] ?? kwargs.get('var') ?? ''));
    return value === undefined ? call.invoke(original, args, kwargs) : toValue(value);
  };
}

function isCallable(value: Value): boolean {
  return typeof value === 'function' || (value instanceof HostObject && value.call !== undefined);
}
