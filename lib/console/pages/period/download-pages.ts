/** Each of a period's tables as a file. */
import type { z } from 'zod';
import { UsageError } from '../../../errors.js';
import { periodName } from '../../../reports/read/periods.js';
import { loadStoredVersion } from '../../../reports/read/provenance.js';
import { type FileRows, fileOrParts, fileQuery } from '../../frame/downloads.js';
import { periodTitle } from '../../frame/format.js';
import { definePage, type Page } from '../../frame/page.js';
import { causesFile } from './causes-table.js';
import { changesFile, loadPair } from './changes-table.js';
import type { Explained } from './explanations.js';
import { parentsOf } from './heading.js';
import {
  type OpenPeriod,
  openPeriod,
  PERIOD_ROUTE,
  type PeriodRequest,
  requirePair,
  versionNumber,
  versionOf,
} from './open-period.js';
import { readWhy, whyQuery } from './read-why.js';
import { rowsFile } from './rows-table.js';
import { splitFile } from './split-table.js';
import { trailFile } from './trail.js';

const query = fileQuery.extend({ ...whyQuery.shape, version: versionNumber });

/** Gives the end of the file's name, and its rows. */
type Loader = (request: PeriodRequest<z.infer<typeof query>>, open: OpenPeriod) => Promise<[string, FileRows]>;

const LOADERS: Readonly<Record<string, Loader>> = {
  async rows(request, open) {
    const version = versionOf(open, request.query.version);
    return [`v${version.version}`, rowsFile(open, await loadStoredVersion(open.session, open.report, version))];
  },
  async changes(request, open) {
    const [from, to] = requirePair(open, request.query);
    return [`changes v${from.version} to v${to.version}`, changesFile(open, await loadPair(open, [from, to]))];
  },
  split: ofExplanation('data and logic', ({ lines }) => splitFile(lines)),
  causes: ofExplanation('source rows', ({ explanation }) => causesFile(explanation.causes)),
  trail: async (_request, { states, period }) => ['trail', trailFile(states.trailOf(period.values))],
};

export const downloadPages: readonly Page[] = Object.entries(LOADERS).map(([name, loader]) =>
  definePage({
    route: `${PERIOD_ROUTE}/${name}/download`,
    query,
    async load(request) {
      const open = await openPeriod(request);
      const { report, period, path } = open;
      const [ending, rows] = await loader(request, open);
      const parents = [
        ...parentsOf(request, open),
        { name: periodTitle(period.values, request.timezone), href: request.link(path) },
      ];
      return fileOrParts(
        request,
        { parents, words: [report.name, periodName(period.values, request.timezone), ending] },
        rows,
      );
    },
    render: (answer) => answer,
  }),
);

function ofExplanation(name: string, rowsOf: (explained: Explained) => FileRows): Loader {
  return async (request, open) => {
    const { pair, outcome } = await readWhy(request, open);
    if (typeof outcome !== 'object' || 'failure' in outcome || outcome.explanation.obstacles.length > 0) {
      const advice =
        outcome === 'under_way' ? 'is still being worked out. Try again soon' : 'is missing. Its page says why';
      throw new UsageError('nothing_to_explain', `The explanation of these versions ${advice}.`);
    }
    return [`${name} v${pair[0].version.version} to v${pair[1].version.version}`, rowsOf(outcome)];
  };
}
