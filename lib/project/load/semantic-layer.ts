/** The keys that dbt's graph gives metrics, semantic models and saved queries, beyond those that were written. */
import { type Data, type DataMap, isDataMap, listOf, mapOf, textOf } from '../data.js';

const OF_ELEMENT: DataMap = { description: null, label: null, config: { meta: {} } };
const OF_MEASURE_INPUT: DataMap = { join_to_timespine: false, fill_nulls_with: null };

function groupOf({ config }: DataMap): DataMap {
  return { metadata: null, group: mapOf(config).group ?? null };
}

function filterData(filter: Data | undefined): Data {
  const filters = listOf(filter).map((text) => ({ where_sql_template: text }));
  return filters.length > 0 ? { where_filters: filters } : null;
}

/** A measure or a metric may be given by its name alone. */
function inputData(input: Data | undefined, defaults: DataMap): Data {
  if (input === undefined || input === null) return null;
  const given = isDataMap(input) ? input : { name: input };
  return { alias: null, ...defaults, ...given, filter: filterData(given.filter) };
}

export function metricData(metric: DataMap): DataMap {
  const given = mapOf(metric.type_params);
  const metricInput = (input: Data | undefined): Data =>
    inputData(input, { offset_window: null, offset_to_grain: null });
  const measure = inputData(given.measure, OF_MEASURE_INPUT);
  return {
    ...groupOf(metric),
    description: metric.description ?? '',
    filter: filterData(metric.filter),
    time_granularity: metric.time_granularity ?? null,
    metrics: [],
    type_params: {
      expr: null,
      window: null,
      grain_to_date: null,
      conversion_type_params: null,
      cumulative_type_params: null,
      metric_aggregation_params: null,
      ...given,
      measure,
      input_measures: listOf(measure),
      numerator: metricInput(given.numerator),
      denominator: metricInput(given.denominator),
      metrics: listOf(given.metrics).map(metricInput),
    },
  };
}

export function semanticModelData(model: DataMap): DataMap {
  const elements = (key: string, defaults: DataMap): DataMap[] =>
    listOf(model[key])
      .map(mapOf)
      .map(({ expr = null, ...given }) => ({
        ...OF_ELEMENT,
        ...defaults,
        ...given,
        expr: expr === null ? null : textOf(expr),
      }));
  const ofMeasure = { create_metric: false, agg_params: null, non_additive_dimension: null, agg_time_dimension: null };
  return {
    ...groupOf(model),
    defaults: model.defaults ?? null,
    primary_entity: model.primary_entity ?? null,
    entities: elements('entities', { role: null }),
    measures: elements('measures', ofMeasure),
    dimensions: elements('dimensions', { is_partition: false, metadata: null }).map((dimension) => ({
      ...dimension,
      type_params: dimension.type_params ? { validity_params: null, ...mapOf(dimension.type_params) } : null,
    })),
  };
}

export function savedQueryData(query: DataMap, database: string, schema: string): DataMap {
  const given = mapOf(query.query_params);
  const exports = listOf(query.exports)
    .map(mapOf)
    .map(({ name = null, config }) => {
      const { export_as = null, schema: ownSchema = schema, alias = name } = mapOf(config);
      return { name, config: { export_as, schema_name: ownSchema, alias, database }, unrendered_config: mapOf(config) };
    });
  return {
    ...groupOf(query),
    config: { export_as: null, schema: null, cache: { enabled: false }, ...mapOf(query.config) },
    query_params: { group_by: [], order_by: [], limit: null, ...given, where: filterData(given.where) },
    exports,
  };
}

/** With the metrics that it names, and the semantic model of its measure, among its dependencies. */
export function linkedMetrics(resource: DataMap, all: readonly DataMap[]): DataMap {
  if (resource.depends_on === undefined) return resource;
  const { measure, numerator, denominator, metrics } = mapOf(resource.type_params);
  const names = [
    ...listOf(resource.metrics).flatMap(listOf),
    ...listOf(mapOf(resource.query_params).metrics),
    ...[numerator, denominator, ...listOf(metrics)].map((input) => mapOf(input).name),
  ];
  const parents = [
    ...all.filter((other) => listOf(other.measures).some((one) => mapOf(one).name === mapOf(measure).name)),
    ...names.flatMap((name) => all.filter((other) => other.resource_type === 'metric' && other.name === name)),
  ];
  const nodes = [...listOf(mapOf(resource.depends_on).nodes), ...parents.map(({ unique_id = null }) => unique_id)];
  return { ...resource, depends_on: { macros: [], nodes } };
}
