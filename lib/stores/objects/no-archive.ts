import type { Archive } from './archive.js';

/** The place, and the location, of no archive at all. */
export const NO_ARCHIVE = 'none';

/** For history that is not archived. It is always empty, and its callers write nothing to it. */
export const noArchive: Archive = {
  location: NO_ARCHIVE,
  get: async () => undefined,
  putNew: (key) => Promise.reject(new RangeError(`There is no archive to write ${key} to.`)),
  list: async () => [],
  succeeds: async () => false,
  listTraces: async () => [],
  lockOn: async () => undefined,
  purge: async () => undefined,
};
