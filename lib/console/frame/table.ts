import { grouped } from './format.js';
import { getForm } from './forms.js';
import { type Content, type Html, html } from './html.js';
import { firstIndex, type List } from './list.js';
import { linkWith, type PageRequest } from './page.js';
import { emptyState, scrolling } from './parts.js';

export interface TableColumn<Item> {
  readonly heading: Content;
  cell(item: Item): Content;
  /** Figures align to the right. */
  readonly isFigure?: boolean;
  /** One of the list's `sorts`. */
  readonly sort?: string;
}

export interface TableSpec<Item> {
  /** For screen readers. */
  readonly name: string;
  /** The first names the row. */
  readonly columns: readonly TableColumn<Item>[];
  /** On a phone each row becomes a block of labelled values. Otherwise the table scrolls beside its first column. */
  readonly stacks?: boolean;
  /** Goes under an item's row, across the table, such as a long message. */
  below?(item: Item): Content;
  /** Stands in for a table without rows. */
  readonly empty?: Content;
}

/** A short table, whole. */
export function table<Item>(items: readonly Item[], spec: TableSpec<Item>): Content {
  if (items.length === 0) return spec.empty ?? emptyState('There are no rows');
  const headings = spec.columns.map((column) => html`<th scope="col"${alignment(column)}>${column.heading}</th>`);
  return grid(items, spec, headings);
}

/** One page of a list, with its filter, its sorting and the links to its other pages. */
export function listTable<Item>(request: PageRequest, list: List<Item>, spec: TableSpec<Item>): Content {
  if (list.total === 0 && list.q === '') return table([], spec);
  const headings = spec.columns.map((column) => sortingHeading(request, list, column));
  return [
    listFilter(request, list, spec.name),
    list.total === 0 ? emptyState(`Nothing matches “${list.q}”`) : grid(list.items, spec, headings),
    pager(request, list, spec.name),
  ];
}

/** A list that fits on a phone's screen needs none. */
export function listFilter(request: PageRequest, list: List<unknown>, name: string): Content {
  const { prefix, q, canFilter, total } = list;
  if (!canFilter || (q === '' && total <= 8)) return undefined;
  const others = { ...request.address.query, [`${prefix}q`]: undefined, [`${prefix}page`]: undefined };
  const controls = html`
    <input type="search" name="${prefix}q" value="${q}" maxlength="200" placeholder="Filter" aria-label="Filter: ${name}">
    <button>Filter</button>
    ${q !== '' && request.viewer && html`<a href="${request.link(request.address.path, others)}">Clear</a>`}`;
  return getForm(request, request.address.path, others, controls);
}

/** Links that each set one value of the query. The first, which also names the group, is the one that leaves it out. */
export function choiceLinks(
  request: PageRequest,
  name: string,
  options: readonly (readonly [value: string | undefined, label: string])[],
): Html {
  const links = options.map(([value, label]) => {
    const href = linkWith(request, { [name]: value, page: undefined });
    return html`<a href="${href}"${value === request.address.query[name] && html` aria-current="true"`}>${label}</a>`;
  });
  return html`<nav aria-label="${options[0]?.[1]}">${links}</nav>`;
}

export function pager(request: PageRequest, list: List<unknown>, name: string): Content {
  const { page, pageSize, total, prefix, items, isNeeded = false } = list;
  const last = Math.ceil(total / pageSize);
  if (last <= 1) return undefined;
  // A site would otherwise get a file for every combination of its lists' pages.
  const kept = Object.entries(request.address.query).filter(([key]) => request.viewer || !key.endsWith('page'));
  const hrefOf = (number: number): string =>
    request.link(
      request.address.path,
      { ...Object.fromEntries(kept), [`${prefix}page`]: number === 1 ? undefined : number },
      { isNeeded },
    );
  const to = (number: number, label: string): Html =>
    number === page || number < 1 || number > last
      ? html`<span class="button" aria-disabled="true">${label}</span>`
      : html`<a class="button" href="${hrefOf(number)}">${label}</a>`;
  const start = firstIndex(list);
  return html`
    <nav class="pager" aria-label="Pages: ${name}">
      <span>${grouped(start + 1)}–${grouped(start + items.length)} of ${grouped(total)}</span>
      <div>${to(1, 'First')}${to(page - 1, 'Previous')}${to(page + 1, 'Next')}${to(last, 'Last')}</div>
    </nav>`;
}

function sortingHeading<Item>(request: PageRequest, list: List<Item>, column: TableColumn<Item>): Html {
  const { heading, sort, isFigure } = column;
  if (sort === undefined || !request.viewer) return html`<th scope="col"${alignment(column)}>${heading}</th>`;
  const isSorted = list.sort === sort;
  // The largest figures are the ones that people look for.
  const descends = isSorted ? list.order === 'asc' : isFigure;
  const href = linkWith(request, {
    [`${list.prefix}sort`]: sort,
    [`${list.prefix}order`]: descends ? 'desc' : undefined,
    [`${list.prefix}page`]: undefined,
  });
  const state = isSorted && html` aria-sort="${list.order === 'asc' ? 'ascending' : 'descending'}"`;
  return html`<th scope="col"${alignment(column)}${state}><a href="${href}">${heading}</a></th>`;
}

function grid<Item>(items: readonly Item[], spec: TableSpec<Item>, headings: readonly Html[]): Html {
  const { name, columns, stacks } = spec;
  const row = (cells: readonly Content[]): Html => {
    const each = columns.map((column, index) => {
      if (index === 0) return html`<th scope="row"${alignment(column)}>${cells[index]}</th>`;
      const label = stacks && typeof column.heading === 'string' && html` data-label="${column.heading}"`;
      return html`<td${alignment(column)}${label}>${cells[index]}</td>`;
    });
    return html`<tr>${each}</tr>\n`;
  };
  const body = items.map((item) => {
    const below = spec.below?.(item);
    return [
      row(columns.map((column) => column.cell(item))),
      below && html`<tr class="below"><td colspan="${columns.length}">${below}</td></tr>`,
    ];
  });
  return scrolling(
    name,
    html`<table${stacks && html` class="stacks"`}><thead><tr>${headings}</tr></thead><tbody>${body}</tbody></table>`,
  );
}

function alignment({ isFigure }: Pick<TableColumn<unknown>, 'isFigure'>): Content {
  return isFigure && html` class="figures"`;
}
