export type Env = Readonly<Record<string, string | undefined>>;

export const SECRET_PREFIX = 'DBT_ENV_SECRET';

/** `text` with the value of every `DBT_ENV_SECRET_*` variable masked, as written or percent-encoded. */
export function hideSecrets(text: string, env: Env): string {
  return Object.entries(env)
    .flatMap(([name, value]) =>
      name.startsWith(SECRET_PREFIX) && value?.trim() ? [value, encodeURIComponent(value)] : [],
    )
    .sort((a, b) => b.length - a.length)
    .reduce((hidden, secret) => hidden.replaceAll(secret, '*****'), text);
}
