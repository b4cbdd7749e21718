import { counted } from '../../files/text/counted.js';
import { isTest } from '../../project/is-test.js';
import type { Manifest, ProjectNode } from '../../project/manifest.js';
import { excerpt } from '../excerpt.js';
import { type Content, type Html, html } from '../frame/html.js';
import type { SiteData } from '../gather/site-data.js';
import { LIMITS } from '../limits.js';
import { tableFile } from './file-names.js';
import { clipped } from './format.js';
import { arrange, type Place } from './graph-layout.js';
import { collapsible, leftOut, note, omittedNote, scrolling, seeCommand, table } from './parts.js';

const NODE_HEIGHT = 44;
const CHARACTER_WIDTH = 7.3;
/** Layout takes far more than linear time in the edges. */
const MOST_EDGES = 2 * LIMITS.graphNodes;

/** What reads what. Of a large project it draws only the nodes that lead to history. */
export function graphSection({ manifest, reports, snapshots }: SiteData): Content {
  const files = new Map([...reports, ...snapshots].map((stored) => [stored.table.node, tableFile(stored.table)]));
  const nodes = Object.values(manifest.nodes).filter((node) => !isTest(node));
  if (nodes.length === 0) return note('The project has no nodes.');
  const fits = (some: readonly ProjectNode[]): boolean =>
    some.length <= LIMITS.graphNodes && some.flatMap(({ dependsOn }) => dependsOn).length <= MOST_EDGES;
  const drawn = [nodes, leadingToHistory(manifest)].find(fits) ?? [];

  const listed = excerpt(nodes, LIMITS.listedNodes);
  const rows = listed.shown.map((node) => {
    const parents = node.dependsOn.flatMap((id) => manifest.nodes[id] ?? []).map(nameOf);
    return [nameOf(node), kindOf(node), clipped(parents.join(', '))];
  });
  const undrawn = drawn.length > 0 ? 'that lead to no snapshot or report' : 'which are too many to draw';
  return [
    note('Data flows from left to right. Tests are not drawn.'),
    drawn.length > 0 && scrolling('The graph of the project', draw(drawn, files)),
    drawn.length < nodes.length &&
      leftOut(`from the drawing, ${counted(nodes.length - drawn.length, 'node')} ${undrawn}.`),
    collapsible('The graph as a table', [
      table('Nodes', ['Node', 'Kind', 'Reads'], rows),
      omittedNote(listed, 'nodes', seeCommand('annals ls')),
    ]),
  ];
}

function leadingToHistory({ nodes }: Manifest): ProjectNode[] {
  const reached = new Set(Object.values(nodes).filter(({ kind }) => kind === 'snapshot' || kind === 'report'));
  for (const node of reached) {
    for (const parent of node.dependsOn.flatMap((id) => nodes[id] ?? [])) reached.add(parent);
  }
  return [...reached];
}

function nameOf(node: ProjectNode): string {
  return node.kind === 'source' ? `${node.sourceName}.${node.name}` : node.name;
}

function kindOf(node: ProjectNode): string {
  return node.kind === 'model' ? `${node.materialized} model` : node.kind;
}

function draw(nodes: readonly ProjectNode[], files: ReadonlyMap<string, string>): Html {
  const ids = new Set(nodes.map(({ id }) => id));
  const { width, height, boxes, routes } = arrange(
    nodes.map((node) => {
      const label = clipped(nameOf(node), 32);
      const characters = Math.max(label.length, kindOf(node).length);
      const size = { width: Math.round(characters * CHARACTER_WIDTH) + 20, height: NODE_HEIGHT };
      return { node, label, id: node.id, parents: node.dependsOn.filter((id) => ids.has(id)), ...size };
    }),
  );
  const edges = routes.map((route) => html`<path d="${curveThrough(route)}" marker-end="url(#arrow)"/>`);
  const shapes = boxes.map(({ node, label, ...box }) => {
    const shape = html`
      <g class="${node.kind}" transform="translate(${box.x} ${box.y})">
        <title>${nameOf(node)}</title><rect width="${box.width}" height="${box.height}" rx="6"/>
        <text class="name" x="10" y="19">${label}</text><text class="soft" x="10" y="35">${kindOf(node)}</text>
      </g>`;
    const file = files.get(node.id);
    return file ? html`<a href="${file}">${shape}</a>` : shape;
  });
  return html`
    <svg class="graph" width="${Math.ceil(width)}" height="${Math.ceil(height)}" role="group" aria-label="Nodes">
      <marker id="arrow" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto"><path d="M1 1L6 3L1 5z"/></marker>
      ${edges}${shapes}
    </svg>`;
}

function curveThrough(route: readonly Place[]): string {
  const pieces = route.map(({ x, y }, index) => {
    const before = route[index - 1];
    if (!before) return `M${x} ${y}`;
    const middle = (before.x + x) / 2;
    return `C${middle} ${before.y} ${middle} ${y} ${x} ${y}`;
  });
  return pieces.join('');
}
