/** What lies beside a handler's bundle. */
export const MANIFEST_FILE = 'manifest.json';
export const PROJECT_FOLDER = 'project';
