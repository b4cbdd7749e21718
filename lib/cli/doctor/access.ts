import { z } from 'zod';
import { describeRelation, json, qualified, quoteIdent, sql } from '../../database/sql.js';
import { ledgerSchemaOf } from '../../ledger/migrate.js';
import type { ProjectNode } from '../../project/manifest.js';
import { hasRelation } from '../../project/node-relation.js';
import { type DoctorTarget, type Finding, okFinding, problemsOrOk, queryRows } from './finding.js';

const OLDEST_VERSION = 15;

const serverSchema = z.object({
  version: z.number(),
  encoding: z.string(),
  role: z.string(),
  name: z.string(),
  may_create: z.boolean(),
  may_temp: z.boolean(),
});
const accessSchema = z.object({
  id: z.string(),
  has_schema: z.boolean(),
  may_use: z.boolean().nullable(),
  may_create: z.boolean().nullable(),
  may_read: z.boolean().nullable(),
  owner: z.string().nullable(),
  is_owned: z.boolean().nullable(),
});

type Server = z.infer<typeof serverSchema>;
type Access = z.infer<typeof accessSchema>;

async function serverOf(target: DoctorTarget): Promise<Server> {
  const facts = sql`
    select current_setting('server_version_num')::integer / 10000 as version, current_setting('server_encoding') as encoding,
      current_user as role, current_database() as name,
      has_database_privilege(current_database(), 'create') as may_create,
      has_database_privilege(current_database(), 'temp') as may_temp`;
  return serverSchema.parse((await queryRows(target, facts, serverSchema))[0]);
}

export async function checkConnection(target: DoctorTarget): Promise<Finding[]> {
  const { version, encoding, role, name } = await serverOf(target);
  const subject = 'connection';
  if (version < OLDEST_VERSION) {
    return [
      {
        status: 'error',
        subject,
        message: `This is PostgreSQL ${version}.`,
        fix: `Upgrade it to ${OLDEST_VERSION} or later.`,
      },
    ];
  }
  if (encoding !== 'UTF8') {
    return [
      {
        status: 'warn',
        subject,
        message: `${name} has the encoding ${encoding}, which cannot hold all text.`,
        fix: 'Use a UTF8 database.',
      },
    ];
  }
  const server = target.database.driver === 'pglite' ? 'The embedded PostgreSQL' : 'PostgreSQL';
  return [okFinding(subject, `${server} ${version}, database ${name}, as ${role}.`)];
}

export async function checkRights(target: DoctorTarget): Promise<Finding[]> {
  const server = await serverOf(target);
  const nodes = Object.values(target.project.manifest.nodes).filter(hasRelation);
  const ledger = {
    id: 'ledger',
    kind: 'ledger',
    relation: { schema: ledgerSchemaOf(target.database), name: 'migrations' },
  } as const;
  const relations = [ledger, ...nodes];
  const access = await queryRows(
    target,
    sql`
      select wanted.id, namespace.oid is not null as has_schema,
        has_schema_privilege(namespace.oid, 'usage') as may_use, has_schema_privilege(namespace.oid, 'create') as may_create,
        has_any_column_privilege(class.oid, 'select') as may_read,
        pg_get_userbyid(class.relowner) as owner, pg_has_role(class.relowner, 'usage') as is_owned
      from jsonb_to_recordset(${json(relations.map(({ id, relation }) => ({ id, ...relation })))}) as wanted (id text, schema text, name text)
      left join pg_namespace as namespace on nspname = wanted.schema
      left join pg_class as class on (relnamespace, relname) = (namespace.oid, wanted.name)`,
    accessSchema,
  );
  const mayBeCreated = ({ relation }: CheckedRelation): boolean =>
    nodes.some(
      (node) =>
        node.kind === 'transfer' ||
        (node.kind !== 'source' && qualified(node.relation).text === qualified(relation).text),
    );
  const problems = relations.flatMap((checked) => {
    const found = access.find(({ id }) => id === checked.id);
    if (!found) return [];
    return checked.kind === 'source'
      ? cannotRead(checked, found, server, mayBeCreated(checked))
      : cannotWrite(checked, found, server);
  });
  if (!server.may_temp) {
    problems.push(
      missingGrant(server, 'may not make temporary tables', `grant temporary on database ${quoteIdent(server.name)}`),
    );
  }
  const distinct = [...new Map(problems.map((problem) => [problem.fix, problem])).values()];
  return problemsOrOk(
    distinct,
    'rights',
    `${server.role} can read every source, and owns or may create all that the project writes.`,
  );
}

type CheckedRelation = Pick<ProjectNode, 'relation'> & { readonly kind: string };

function cannotRead({ relation }: CheckedRelation, access: Access, server: Server, mayBeCreated: boolean): Finding[] {
  const name = describeRelation(relation);
  if (access.owner === null) {
    const fix = `Load ${name}, or correct the source's schema and identifier.`;
    return mayBeCreated
      ? []
      : [{ status: 'error', subject: 'rights', message: `The source ${name} does not exist.`, fix }];
  }
  return [
    ...(access.may_use
      ? []
      : [
          missingGrant(
            server,
            `may not use the schema ${relation.schema}`,
            `grant usage on schema ${quoteIdent(relation.schema)}`,
          ),
        ]),
    ...(access.may_read
      ? []
      : [missingGrant(server, `may not read ${name}`, `grant select on ${qualified(relation).text}`)]),
  ];
}

function cannotWrite({ relation, kind }: CheckedRelation, access: Access, server: Server): Finding[] {
  if (kind === 'transfer') return [];
  if (!access.has_schema) {
    return server.may_create
      ? []
      : [missingGrant(server, 'may not create schemas', `grant create on database ${quoteIdent(server.name)}`)];
  }
  if (!access.may_use || !access.may_create) {
    return [
      missingGrant(
        server,
        `may not create in the schema ${relation.schema}`,
        `grant usage, create on schema ${quoteIdent(relation.schema)}`,
      ),
    ];
  }
  if (access.owner === null || access.is_owned) return [];
  return [
    {
      status: 'error',
      subject: 'rights',
      message: `${describeRelation(relation)} belongs to ${access.owner}, and only its owner may alter it.`,
      fix: `grant ${quoteIdent(access.owner)} to ${quoteIdent(server.role)};`,
    },
  ];
}

function missingGrant({ role }: Server, what: string, grant: string): Finding {
  return { status: 'error', subject: 'rights', message: `${role} ${what}.`, fix: `${grant} to ${quoteIdent(role)};` };
}
