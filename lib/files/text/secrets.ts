export type Env = Readonly<Record<string, string | undefined>>;

export const SECRET_PREFIX = 'DBT_ENV_SECRET';

const SECRET_WORD =
  /(?<![a-z0-9])(SECRET|TOKEN|SALT|PEPPER|CREDENTIALS?|(API|PRIVATE|ACCESS|ENCRYPTION|SIGNING|HMAC)_?KEY)(?![a-z0-9])/i;
const PASSWORD = /PASS(WORD|WD|PHRASE)(?![a-z0-9])|_(PASS|PWD)$/i;
const CREDENTIAL = /:\/\/[^\s/:@]*:[^\s/@]+@|\bpassword\s*=\s*\S|-----BEGIN [A-Z ]*PRIVATE KEY/i;

/** Whether a variable's value must never be stored. `PII_SALT` is a secret, and `BASALT` is not. */
export function isSecretName(name: string): boolean {
  return name.startsWith(SECRET_PREFIX) || SECRET_WORD.test(name) || PASSWORD.test(name);
}

/** Whether a value is a private key, or a URL or connection string with a password. */
export function holdsCredential(value: string): boolean {
  return CREDENTIAL.test(value);
}

/** `text` with the value of every `DBT_ENV_SECRET_*` variable and of `alsoNamed` masked, as written or percent-encoded. */
export function hideSecrets(text: string, env: Env, alsoNamed: readonly string[] = []): string {
  return Object.entries(env)
    .flatMap(([name, value]) =>
      (name.startsWith(SECRET_PREFIX) || alsoNamed.includes(name)) && value?.trim()
        ? [value, encodeURIComponent(value)]
        : [],
    )
    .sort((a, b) => b.length - a.length)
    .reduce((hidden, secret) => hidden.replaceAll(secret, '*****'), text);
}
