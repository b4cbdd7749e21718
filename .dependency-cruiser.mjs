/** The folders of lib/, from the top. A folder imports only from the rows below its own. */
const LAYERS = [
  ['cli'],
  ['cdk'],
  ['console', 'aws', 'erasure', 'retirement', 'plan'],
  ['run'],
  ['archive'],
  ['snapshots'],
  ['reports'],
  ['models', 'transfers'],
  ['engine'],
  ['history', 'contracts'],
  ['project'],
  ['ledger'],
  ['stores'],
  ['jinja', 'files', 'database'],
];

const direction = LAYERS.flatMap((layer, index) =>
  layer.map((folder) => {
    const notBelow = LAYERS.slice(0, index + 1).flat();
    return {
      name: `${folder}-imports-down`,
      severity: 'error',
      from: { path: `^lib/${folder}/` },
      to: { path: `^lib/(${notBelow.join('|')})/`, pathNot: `^lib/${folder}/` },
    };
  }),
);

export default {
  forbidden: [
    ...direction,
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'folder-has-a-layer',
      severity: 'error',
      from: {},
      to: { path: '^lib/[^/]+/', pathNot: `^lib/(${LAYERS.flat().join('|')})/` },
    },
    { name: 'imports-resolve', severity: 'error', from: {}, to: { couldNotResolve: true, path: '^\\.' } },
  ],
  options: {
    // TypeScript 7 has no parser that other tools can call.
    parser: 'swc',
    doNotFollow: { path: 'node_modules' },
  },
};
