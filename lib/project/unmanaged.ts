import type { MaterializedNode, ModelNode, NodeBase } from './manifest.js';

/** For a node of which annals does nothing besides filling or reading the relation. */
export const UNMANAGED: Omit<MaterializedNode, keyof NodeBase> = {
  preHooks: [],
  postHooks: [],
  grants: {},
  indexes: [],
  unlogged: false,
  persistDocs: { relation: false, columns: false },
  columns: [],
};

/** The same for a model that annals never builds. */
export const UNBUILT_MODEL: Omit<ModelNode, keyof NodeBase | 'template' | 'materialized'> = {
  ...UNMANAGED,
  kind: 'model',
  incremental: {
    strategy: 'append',
    uniqueKey: [],
    onSchemaChange: 'ignore',
    mergeUpdateColumns: [],
    mergeExcludeColumns: [],
    predicates: [],
  },
  contractEnforced: false,
  constraints: [],
};
