import { UsageError } from '../../errors.js';
import type { Value } from '../../jinja/index.js';
import { own, toValue } from '../data.js';
import { databaseOf } from '../databases.js';
import type { Manifest, ModelNode, ProjectNode, SeedNode, SnapshotNode, TestNode } from '../manifest.js';
import type { Members } from '../python/objects.js';
import { describeReference, NodeIndex, type Reference } from '../references.js';
import type { RenderHost } from '../rendering.js';
import { withAllReportViews } from '../report-view-nodes.js';
import { secretsOf } from '../secrets/secrets.js';
import { batchOf, batchValue, eventTimeFilter } from './batch.js';
import { withConfigDefaults } from './config-defaults.js';
import { withCompiledCode } from './node-data.js';
import { configValue, graphValue, modelValue, nodeValue, referenceMembers, relationValueOf } from './node-members.js';
import { withPrimaryKey } from './primary-keys.js';
import { RelationValue } from './relation.js';
import { type Override, TemplateContext } from './template-context.js';
import { GENERIC_TEST, genericTestFunction } from './test-arguments.js';

export type RenderableNode = SeedNode | ModelNode | SnapshotNode | TestNode;

const indexes = new WeakMap<Manifest, NodeIndex<ProjectNode>>();

export function resolve(manifest: Manifest, reference: Reference, from: string): ProjectNode {
  const index = indexes.get(manifest) ?? new NodeIndex(withAllReportViews(manifest), manifest);
  indexes.set(manifest, index);
  const node = index.find(reference, from);
  if (!node) throw index.notFound(reference);
  return node;
}

/** A table of another database keeps that name, so that PostgreSQL refuses whatever reads it. */
function relationOf(manifest: Manifest, node: ProjectNode, host: RenderHost): RelationValue {
  return relationValueOf(node, databaseOf(manifest, node, host.database)).with({ isEmptied: host.empty });
}

function runContext(
  manifest: Manifest,
  packageName: string,
  host: RenderHost,
  members: Members,
  override?: Override,
): TemplateContext {
  Object.defineProperty(members, 'graph', { get: () => graphValue(manifest, host.database) });
  return new TemplateContext({
    project: manifest,
    package: packageName,
    database: host.database,
    readEnv: (name) => own(host.env ?? process.env, name) ?? own(manifest.env, name),
    secrets: secretsOf({ manifest, secrets: host.secrets }),
    run: { manifest, host },
    members,
    override,
  });
}

/** For run hooks and operations, which belong to no node and may refer to any. */
export function operationContext(
  manifest: Manifest,
  packageName: string,
  host: RenderHost,
  members: Members,
  override?: Override,
): TemplateContext {
  return runContext(
    manifest,
    packageName,
    host,
    {
      ...referenceMembers((reference) => relationOf(manifest, resolve(manifest, reference, packageName), host)),
      config: configValue(() => ({})),
      model: toValue({ name: 'operation', package_name: packageName, resource_type: 'operation', config: {} }),
      is_incremental: () => false,
      should_full_refresh: () => host.fullRefresh,
      ...members,
    },
    override,
  );
}

export function nodeContext(
  manifest: Manifest,
  node: RenderableNode,
  host: RenderHost,
  onReference: (parent: ProjectNode) => void,
  kindBeforeWrite: RenderHost['kindOf'] = host.kindOf,
): TemplateContext {
  const fullRefresh = (node.kind === 'test' ? undefined : node.fullRefresh) ?? host.fullRefresh;
  const incremental = node.kind === 'model' && node.materialized === 'incremental' && !fullRefresh;
  const batch = batchOf(node, host);
  const context: TemplateContext = runContext(manifest, node.package, host, {
    ...referenceMembers((reference) => {
      const parent = resolve(manifest, reference, node.package);
      if (parent.kind !== 'source' && parent.id !== node.id && !node.dependsOn.includes(parent.id)) {
        const call = describeReference(reference);
        throw new UsageError(
          'hidden_ref',
          `${call} was not reached when the project was parsed, so ${node.name} may run too early. Add this line to it: -- depends_on: {{ ${call} }}`,
          { location: reference.location },
        );
      }
      onReference(parent);
      return relationOf(manifest, parent, host).with({ eventTimeFilter: batch && eventTimeFilter(parent, batch) });
    }),
    this: RelationValue.ofNode(host.database, node),
    schema: node.unquoted?.schema ?? node.relation.schema,
    config: configValue(() => node.config ?? {}, {
      node: { kind: node.kind, value: () => nodeValue(node, host.database) },
    }),
    get model(): Value {
      return modelValue(withPrimaryKey(manifest, node), host.database, batch && batchValue(batch));
    },
    thread_id: 'Thread-1 (worker)',
    is_incremental: async () => incremental && (await kindBeforeWrite(node.relation)) === 'table',
    get pre_hooks(): Value {
      return toValue(withConfigDefaults(node.kind, node.config ?? {})['pre-hook'] ?? []);
    },
    get post_hooks(): Value {
      return toValue(withConfigDefaults(node.kind, node.config ?? {})['post-hook'] ?? []);
    },
    should_full_refresh: () => fullRefresh,
    should_store_failures: () => node.kind === 'test' && node.storeFailures !== false,
    [GENERIC_TEST]: genericTestFunction((node.kind === 'test' && node.arguments) || {}, node.package, () => context),
  });
  return context;
}

/** What a node's hooks know of its query. A hook may store the text, so it has no marker that a secret would replace. */
export function compiledMembers(manifest: Manifest, node: RenderableNode, host: RenderHost, query: string): Members {
  if (node.kind === 'seed') return {};
  const code = (): string => secretsOf({ manifest, secrets: host.secrets }).hide(query);
  const batch = batchOf(node, host);
  return {
    get sql(): Value {
      return code();
    },
    get compiled_code(): Value {
      return code();
    },
    get model(): Value {
      const compiled = withCompiledCode(withPrimaryKey(manifest, node), code());
      return modelValue(compiled, host.database, batch && batchValue(batch));
    },
  };
}
