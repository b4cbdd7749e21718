/** A clock that is a day later on each call, from 1 March 2024. */
export function dailyClock() {
  let days = 0;
  return () => new Date(Date.UTC(2024, 2, ++days)).toISOString();
}
