import { annalsFileSchema } from '../../project/load/annals-file.js';

/** File contents by path within the project. */
export type Files = Record<string, string>;

export const IGNORED = ['.annals/', 'cdk.out/', 'dbt_packages/', 'node_modules/', 'target/'];

const SCHEMA_FILE = 'annals.schema.json';

const CDK_APP = `import { Annals } from 'annals/cdk';
import { App, Stack } from 'aws-cdk-lib';

const stack = new Stack(new App(), 'Annals', { terminationProtection: true });
try {
  new Annals(stack, 'History', { project: '.' });
} catch (error) {
  // A fault in the project or the props needs no stack trace.
  if (error.name !== 'UsageError') throw error;
  console.error(error.message);
  process.exit(2);
}
`;

const SCHEMA_NAMES = `{# In the default target schema, analytics, schemas are named as written, such as snapshots and history.
   Any other target puts its schema in front, as dbt does, so that two targets never share a table. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {%- if not custom_schema_name -%}
        {{ target.schema }}
    {%- elif target.schema == 'analytics' -%}
        {{ custom_schema_name | trim }}
    {%- else -%}
        {{ target.schema }}_{{ custom_schema_name | trim }}
    {%- endif -%}
{%- endmacro %}
`;

const SETTINGS = `# yaml-language-server: $schema=${SCHEMA_FILE}

jobs:
  nightly:
    schedule: cron(0 4 * * ? *)
    command: build
`;

/** What annals adds to a dbt project. */
export function annalsFiles(): Files {
  return {
    'annals.yml': SETTINGS,
    [SCHEMA_FILE]: `${JSON.stringify(annalsFileSchema(), null, 2)}\n`,
    'cdk.json': `${JSON.stringify({ app: 'node cdk/app.mjs' }, null, 2)}\n`,
    'cdk/app.mjs': CDK_APP,
  };
}

export function dbtFiles(name: string): Files {
  return {
    'dbt_project.yml': `name: ${name}\n\nsnapshots:\n  +schema: snapshots\n`,
    'macros/generate_schema_name.sql': SCHEMA_NAMES,
  };
}

/** A project that runs as it is: a seed stands in for a source. */
export function sampleFiles(): Files {
  return {
    'annals.yml': `${SETTINGS}
reports:
  revenue:
    model: monthly_revenue
    period: month
    key: [product]
    track: true
`,
    'seeds/orders.csv': 'id,month,product,amount\n1,2026-01,tea,120\n2,2026-01,cups,80\n3,2026-02,tea,150\n',
    'snapshots/orders_snapshot.yml': `snapshots:
  - name: orders_snapshot
    relation: ref('orders')
    config:
      unique_key: id
      strategy: check
      check_cols: all
      hard_deletes: invalidate
`,
    'models/monthly_revenue.sql': `select month, product, sum(amount) as revenue
from {{ ref('orders_snapshot') }}
where dbt_valid_to is null
group by month, product
`,
  };
}
