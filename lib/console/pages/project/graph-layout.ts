import { Graph, layout } from '@dagrejs/dagre';
import { z } from 'zod';

const placeSchema = z.object({ x: z.number(), y: z.number() });
const sizeSchema = z.object({ width: z.number(), height: z.number() });
const boxSchema = placeSchema.extend(sizeSchema.shape);
const edgeSchema = z.object({ points: z.array(placeSchema) });

export type Place = z.infer<typeof placeSchema>;
type Size = z.infer<typeof sizeSchema>;

interface Box extends Size {
  readonly id: string;
  readonly parents: readonly string[];
}

interface Drawing<T> extends Size {
  /** Each with its top left corner. */
  readonly boxes: readonly (T & Place)[];
  /** From a parent's right side to its child's left. */
  readonly routes: readonly (readonly Place[])[];
}

/** Lays boxes out from left to right. Each parent must be among them. */
export function arrange<T extends Box>(boxes: readonly T[]): Drawing<T> {
  // dagre's type declarations do not resolve under Node's rules, so its answers are parsed.
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 16, ranksep: 30, marginx: 16, marginy: 2 });
  const edges = boxes.flatMap(({ id, parents }) => parents.map((parent) => [parent, id] as const));
  for (const { id, width, height } of boxes) graph.setNode(id, { width, height });
  for (const [parent, id] of edges) graph.setEdge(parent, id, {});
  layout(graph);

  const pointOf = (id: string, across: number, down: number): Place => {
    const { x, y, width, height } = boxSchema.parse(graph.node(id));
    return { x: Math.round(x + across * width), y: Math.round(y + down * height) };
  };
  return {
    ...sizeSchema.parse(graph.graph()),
    boxes: boxes.map((box) => ({ ...box, ...pointOf(box.id, -0.5, -0.5) })),
    routes: edges.map(([parent, id]) => {
      const bends = edgeSchema.parse(graph.edge(parent, id)).points.slice(2, -2);
      const rounded = bends.map(({ x, y }) => ({ x: Math.round(x), y: Math.round(y) }));
      return [pointOf(parent, 0.5, 0), ...rounded, pointOf(id, -0.5, 0)];
    }),
  };
}
