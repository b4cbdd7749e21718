import { ProjectFiles } from '../load/files.js';

interface AuthoredFile {
  readonly path: string | undefined;
  /** As dbt read it. */
  readonly text: string | undefined;
  /** The text is a macro, of which the file may have several. */
  readonly isPart: boolean;
}

/** The first file in the project's folder that has another text now. One that is not there, as in a deployment, tells nothing. */
export function firstEditedFile(root: string, authored: readonly AuthoredFile[]): string | undefined {
  const files = new ProjectFiles(root);
  return authored.find(({ path, text, isPart }) => {
    if (!path || !text || !files.isFile(path)) return false;
    const [now, then] = [files.text(path).trim(), text.replace(/\r\n?/g, '\n').trim()];
    return isPart ? !now.includes(then) : now !== then;
  })?.path;
}
