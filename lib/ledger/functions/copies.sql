-- What tells this database from a copy of it. Any role can read all of it, unless an administrator has revoked that.
create or replace function annals.database_facts() returns jsonb
language plpgsql stable as $$
declare
  system_id text;
begin
  begin
    select system_identifier into system_id from pg_control_system();
  exception when insufficient_privilege or feature_not_supported then
    system_id := null;
  end;
  return jsonb_build_object(
    'name', current_database(),
    'systemId', system_id,
    'databaseOid', (select oid::text from pg_database where datname = current_database()),
    'ledgerOid', 'annals.scopes'::regclass::oid::text,
    'majorVersion', current_setting('server_version_num')::integer / 10000,
    'startedAt', extract(epoch from pg_postmaster_start_time())::text,
    'serverHost', host(inet_server_addr()),
    'serverPort', current_setting('port'),
    'isStandby', pg_is_in_recovery()
  );
end
$$;
