import { quoteIdent } from '../../database/sql.js';
import type { YamlPath } from '../../files/yaml/yaml.js';
import { modelOf } from './dcs-models.js';
import { addRule, addTopLevelRules } from './dcs-quality.js';
import { type DcsMapping, DcsReader } from './dcs-reader.js';
import { listOf, type Mapping, mappingOf, Numeral, type Report } from './document.js';
import { secondsOf } from './durations.js';
import { columnOf, elementNamed, type OdcsElement } from './odcs.js';
import type { ReferredFiles } from './referred-files.js';
import { upgrade } from './upgrade.js';
import { validateOdcs } from './validate-odcs.js';

const PRICE = /^(\d+(?:\.\d+)?) ([A-Z]{3}) per (\w+)$/;
const HEAD = { apiVersion: 'v3.1.0', kind: 'DataContract' };

interface Converted {
  readonly document: Mapping;
  /** Where in the original the part at a path came from. */
  readonly origin: (path: YamlPath) => YamlPath;
}

/** A Data Contract Specification as ODCS 3.1. Whatever has no place there is reported, by its path in the original. */
export function fromDcs(original: Mapping, referred: ReferredFiles, report: Report): Converted {
  const reader = new DcsReader(original, referred, report);
  const root = reader.root;
  root.take('dataContractSpecification');
  root.take('definitions');
  const [info, terms] = [root.part('info'), root.part('terms')];
  const schema = root.parts('models').map(([name, model]) => modelOf(name, model, reader));
  addTopLevelRules(root, schema, reader);
  const billing = terms.take('billing');
  const [, amount, priceCurrency, priceUnit] = PRICE.exec(String(billing).trim()) ?? [];
  const kept = Object.entries({ billing, noticePeriod: terms.take('noticePeriod') });
  const owner = info.take('owner');

  const document = reader.converted(root, {
    ...HEAD,
    id: root.take('id'),
    name: info.take('title'),
    version: info.take('version')?.toString(),
    status: info.take('status') ?? 'active',
    description: reader.converted(terms, {
      purpose: info.take('description'),
      usage: terms.take('usage'),
      limitations: terms.take('limitations'),
    }),
    tags: root.take('tags'),
    team: owner === undefined ? undefined : { name: owner },
    servers: root.parts('servers').flatMap(([name, server]) => serverOf(name, server, report)),
    schema,
    slaProperties: serviceLevels(root.part('servicelevels'), schema, reader),
    price: amount && { priceAmount: new Numeral(amount), priceCurrency, priceUnit },
    authoritativeDefinitions: reader.links(root),
    customProperties: kept.flatMap(([property, value]) => (value === undefined ? [] : { property, value })),
  });
  // Its library rules are spelt as in ODCS 3.0 or 3.1.
  upgrade(document);
  reader.reportDropped();
  return { document, origin: (path) => reader.origin(document, path) };
}

/** annals never connects to one, so what ODCS would refuse is dropped. */
function serverOf(name: string, part: DcsMapping, report: Report): Mapping[] {
  const server: Mapping = { server: name, ...part.takeAll() };
  if (typeof server.location === 'string') server.location = server.location.replace(/[{}]/g, encodeURIComponent);
  if (server.roles) {
    server.roles = listOf(server.roles)
      .map(mappingOf)
      .map(({ name: role, ...rest }) => ({ role, ...rest }));
  }
  const [problem] = validateOdcs({ ...HEAD, id: '', version: '', status: '', servers: [server] });
  if (problem) report('notice', part.path, `The server ${name} is dropped, since ODCS refuses it: ${problem.text}`);
  return problem ? [] : [server];
}

function serviceLevels(levels: DcsMapping, schema: Mapping[], reader: DcsReader): Mapping[] {
  const entry = (property: string, valueKey: string, elementKey?: string): Mapping[] => {
    const part = levels.part(property);
    const value = part.take(valueKey);
    if (property === 'frequency') part.soughtKeys.add('type');
    if (elementKey) part.soughtKeys.add(elementKey);
    if (value === undefined) {
      if (property === 'freshness' && part.take('timestampField') !== undefined) {
        reader.report('error', part.path, 'The freshness cannot be checked without a threshold. Add one, such as 25h.');
      }
      return [];
    }
    const element = elementKey && part.take(elementKey);
    return [reader.converted(part, { property, value, element, description: part.take('description') })];
  };
  addLatencyRule(levels.part('latency'), schema, reader);
  return [
    ...entry('freshness', 'threshold', 'timestampField'),
    ...entry('retention', 'period', 'timestampField'),
    ...entry('availability', 'percentage'),
    ...entry('frequency', 'interval'),
  ];
}

/** Here latency is the time from the source to processing, which ODCS has no service level for. */
function addLatencyRule(latency: DcsMapping, schema: Mapping[], reader: DcsReader): void {
  const ends = [latency.peek('processedTimestampField'), latency.peek('sourceTimestampField')];
  for (const key of ['threshold', 'processedTimestampField', 'sourceTimestampField']) latency.soughtKeys.add(key);
  // Without fields it is a promise about the producer's process, and says nothing about rows.
  if (ends.every((end) => end === undefined)) return;
  // The model may be left out where there is only one.
  const only = schema.length === 1 ? String(schema[0]?.name) : '';
  const [[processed = '', model = only] = [], [source = '', sourceModel = only] = []] = ends.map((end) =>
    String(end ?? '')
      .split('.')
      .reverse(),
  );
  const object = elementNamed(schema as OdcsElement[], model);
  const seconds = secondsOf(String(latency.peek('threshold')));
  if (!object || !processed || !source || sourceModel !== model || seconds === undefined) {
    reader.report(
      'error',
      latency.path,
      'The latency cannot be checked. It needs a threshold and two fields of one model.',
    );
    return;
  }
  const [to, from] = [processed, source].map((name) => quoteIdent(columnOf(object, name)));
  const rule = reader.converted(latency, {
    id: 'latency',
    type: 'sql',
    description: latency.takeAll().description,
    query: `select coalesce(max(extract(epoch from ${to}) - extract(epoch from ${from})), 0) from {object}`,
    mustBeLessOrEqualTo: new Numeral(seconds),
  });
  addRule(object, rule);
}
