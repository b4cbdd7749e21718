-- Keeps the values of secrets out of the messages that entries store. `masks` is an array of [value, replacement].

create or replace function annals.masked(message text, masks jsonb) returns text
language plpgsql immutable as $$
declare
  mask jsonb;
begin
  for mask in select jsonb_array_elements(masks) loop
    message := replace(message, mask->>0, mask->>1);
  end loop;
  return message;
end
$$;

create or replace function annals.masked_progress(progress jsonb, masks jsonb) returns jsonb
language sql stable as $$
  select case when masks is null then progress else progress || jsonb_build_object(
    'error', progress->'error' || jsonb_build_object('message', annals.masked(progress#>>'{error,message}', masks)),
    'warnings', array(
      select warning || jsonb_build_object('message', annals.masked(warning->>'message', masks))
      from jsonb_array_elements(progress->'warnings') as warning
    )
  ) end
$$;
