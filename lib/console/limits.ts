/** What keeps the pages small and quick on a long history. A page says so wherever one of these cuts something. */
export const LIMITS = {
  runs: 15,
  /** Of one run, or of one table under contract. */
  problems: 5,
  searchedRuns: 1000,
  graphNodes: 120,
  listedNodes: 500,

  listedPeriods: 400,
  periodPages: 36,
  listedVersions: 50,
  approvalEvents: 50,
  chartedVersions: 12,
  chartedFigures: 8,
  chartedRows: 11,
  /** A larger version is only summed. */
  comparedRows: 50_000,
  steps: 3,
  replays: 60,
  /** A replay reads the report's snapshots. This bounds their rows, over the whole site. */
  replayedRows: 5_000_000,
  /** The same for the versions that are compared without a replay. */
  rowsComparedWithoutReplay: 500_000,
  /** The budget of one search for causes. Replays count towards the time of them all. */
  searchReruns: 100,
  searchSeconds: 10,
  searchSecondsInAll: 60,
  changedRows: 50,
  /** Of one cause. */
  effects: 6,
  changedInputs: 10,
  diffLines: 120,

  batches: 60,
  sampledChanges: 20_000,
  rankedColumns: 15,
  timelines: 40,
  timelineVersions: 12,

  columns: 12,
  characters: 200,
} as const;
