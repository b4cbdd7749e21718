/** PostgreSQL's text and jsonb cannot store NUL or half a surrogate pair. */
export const STORABLE_TEXT = /^[^\0\p{Cs}]*$/u;
