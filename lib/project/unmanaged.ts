import type { MaterializedNode, NodeBase } from './manifest.js';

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
