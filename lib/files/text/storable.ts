/** PostgreSQL's text and jsonb have no room for NUL or half a surrogate pair. */
export const STORABLE_TEXT = /^[^\0\p{Cs}]*$/u;
