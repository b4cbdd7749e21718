/** The deployed console's login is known by the comment on its role, so that runs find it wherever they start. */
import { sql } from '../database/sql.js';

/** It names the database, since a role belongs to the whole server. */
export const CONSOLE_ROLE_COMMENT = sql`'annals console of ' || current_database()`;

export const CONSOLE_ROLES = sql`
  array(select rolname::text from pg_roles where shobj_description(oid, 'pg_authid') = ${CONSOLE_ROLE_COMMENT})`;
