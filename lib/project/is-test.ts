/** A data test or a unit test. */
export function isTest<Node extends { readonly kind: string }>(
  node: Node,
): node is Node & { readonly kind: 'test' | 'unit_test' } {
  return node.kind === 'test' || node.kind === 'unit_test';
}
