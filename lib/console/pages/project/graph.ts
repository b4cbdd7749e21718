import { z } from 'zod';
import { counted } from '../../../files/text/counted.js';
import { reportPath, snapshotPath } from '../../../history/console-paths.js';
import { listHistoryTables } from '../../../ledger/batches.js';
import { isTest } from '../../../project/is-test.js';
import type { Manifest, ProjectNode } from '../../../project/manifest.js';
import { type Content, type Html, html } from '../../frame/html.js';
import { listOf } from '../../frame/list.js';
import { definePage, type Page, type PageRequest } from '../../frame/page.js';
import { note, scrolling, section } from '../../frame/parts.js';
import { slowPart } from '../../frame/slow-part.js';
import { listTable } from '../../frame/table.js';
import { arrange, type Place } from './graph-layout.js';
import { PROJECT_PATHS, projectView } from './project-view.js';

const DRAWING_PATH = `${PROJECT_PATHS.Graph}/drawing`;

const NODE_HEIGHT = 44;
const CHARACTER_WIDTH = 7.3;
const LONGEST_LABEL = 32;
/** Layout takes far more than linear time. */
const MOST_NODES = 120;
const MOST_EDGES = 240;

export const graphPage: Page = definePage({
  route: PROJECT_PATHS.Graph,
  query: z.object({}),
  load: linksOfNodes,
  render(links, request) {
    const { manifest } = request.session.project;
    const parentsOf = ({ dependsOn }: ProjectNode): string =>
      dependsOn
        .flatMap((id) => manifest.nodes[id] ?? [])
        .map(nameOf)
        .join(', ');
    const nodes = listOf(request, shownNodes(manifest), {
      sorts: { name: nameOf, kind: kindOf },
      searched: (node) => [nameOf(node), kindOf(node), parentsOf(node)].join(' '),
    });
    const linkedName = (node: ProjectNode): Content =>
      links.has(node.id) ? html`<a href="${links.get(node.id)}">${nameOf(node)}</a>` : nameOf(node);
    const columns = [
      { heading: 'Name', sort: 'name', cell: linkedName },
      { heading: 'Kind', sort: 'kind', cell: kindOf },
      { heading: 'Reads', cell: parentsOf },
    ];
    return projectView(request, 'Graph', [
      slowPart(request, 'Show the drawing', DRAWING_PATH),
      section('What reads what', listTable(request, nodes, { name: 'Nodes', columns, stacks: true })),
    ]);
  },
});

/** Of a large project it draws only the nodes that lead to history. */
export const drawingPage: Page = definePage({
  route: DRAWING_PATH,
  query: z.object({}),
  load: linksOfNodes,
  render(links, request) {
    const { manifest } = request.session.project;
    const nodes = shownNodes(manifest);
    const fits = (some: readonly ProjectNode[]): boolean =>
      some.length <= MOST_NODES && some.flatMap(({ dependsOn }) => dependsOn).length <= MOST_EDGES;
    const drawn = [nodes, leadingToHistory(manifest)].find(fits) ?? [];
    const reason = drawn.length > 0 ? 'that lead to no snapshot or report' : 'which are too many to draw';
    const undrawn = `Only the table has ${counted(nodes.length - drawn.length, 'node')} ${reason}.`;
    return projectView(request, 'Graph', [
      note(html`Data flows from left to right. Tests are not shown. ${drawn.length < nodes.length && undrawn}`),
      drawn.length > 0 && scrolling('The graph of the project', draw(drawn, links)),
    ]);
  },
});

/** By node id, for the nodes that have a page. */
async function linksOfNodes({
  session: { database, scope, project },
  link,
}: PageRequest): Promise<Map<string, string>> {
  const tables = (await listHistoryTables(database, scope.id)).filter(({ node }) => node in project.manifest.nodes);
  const links = new Map<string, string>();
  for (const { node, kind, name } of tables) {
    if (kind === 'report') links.set(node, link(reportPath(name)));
    if (kind === 'snapshot') links.set(node, link(snapshotPath(name)));
  }
  return links;
}

function shownNodes({ nodes }: Manifest): ProjectNode[] {
  return Object.values(nodes).filter((node) => !isTest(node));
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
  if (node.kind === 'report_view') return 'view';
  return node.kind === 'model' ? `${node.materialized} model` : node.kind;
}

function draw(nodes: readonly ProjectNode[], links: ReadonlyMap<string, string>): Html {
  const ids = new Set(nodes.map(({ id }) => id));
  const { width, height, boxes, routes } = arrange(
    nodes.map((node) => {
      const name = [...nameOf(node)];
      const label = name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL).join('')}…` : name.join('');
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
    const href = links.get(node.id);
    return href ? html`<a href="${href}">${shape}</a>` : shape;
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
