import type { Context } from 'hono';
import { deleteCookie, getSignedCookie, setSignedCookie } from 'hono/cookie';
import { z } from 'zod';

export interface SignedCookie<Value> {
  /** Nothing if it is absent, altered or too old. */
  read(context: Context): Promise<Value | undefined>;
  write(context: Context, value: Value): Promise<void>;
  remove(context: Context): void;
}

export interface CookieSpec<Value> {
  readonly name: string;
  readonly schema: z.ZodType<Value>;
  readonly lifeSeconds: number;
}

export function signedCookie<Value>(
  spec: CookieSpec<Value>,
  { secret, isSecure }: { readonly secret: string; readonly isSecure: boolean },
): SignedCookie<Value> {
  const { schema, lifeSeconds } = spec;
  // The prefix keeps a neighbouring subdomain from setting it.
  const name = isSecure ? `__Host-${spec.name}` : spec.name;
  // A signature holds for one cookie only.
  const key = `${name} ${secret}`;
  const attributes = { path: '/', httpOnly: true, secure: isSecure, sameSite: 'Lax' } as const;
  const content = z.object({ value: schema, expires: z.number() });
  return {
    async read(context) {
      const text = await getSignedCookie(context, key, name);
      const found = text ? content.safeParse(JSON.parse(Buffer.from(text, 'base64url').toString())).data : undefined;
      return found && found.expires > Date.now() ? found.value : undefined;
    },
    write(context, value) {
      const text = Buffer.from(JSON.stringify({ value, expires: Date.now() + lifeSeconds * 1000 }));
      return setSignedCookie(context, name, text.toString('base64url'), key, { ...attributes, maxAge: lifeSeconds });
    },
    remove: (context) => void deleteCookie(context, name, attributes),
  };
}
