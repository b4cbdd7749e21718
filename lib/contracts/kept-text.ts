/** The text and the digest under which the ledger keeps a contract. */
import { sha256 } from '../files/text/hash.js';
import type { Contract } from '../project/contract.js';
import { canonical, parseDocument, writeDocument } from './read/document.js';

const REFERRED_PARTS = '\n# What $ref took from other files:\n';

/** The digest is of what was written, not of what annals made of it, so reading more of a contract never changes it. */
export function keptFormOf(
  text: string,
  content: unknown,
  referredParts: ReadonlyMap<string, unknown>,
): Pick<Contract, 'text' | 'digest'> {
  if (referredParts.size === 0) return { text, digest: sha256(canonical(content)) };
  const parts = Object.fromEntries(referredParts);
  const comment = writeDocument(parts).replace(/[^\n]*\n/g, '# $&');
  return { text: `${text}${REFERRED_PARTS}${comment}`, digest: sha256(canonical([content, parts])) };
}

/**
 * For a kept text with another digest. 0.1.0 took the digest after converting a contract, and followed no `$ref` into
 * other files. `incomplete`: the contract's own file is the same, and the kept text lacks what it refers to.
 */
export function compareWithKept({ text, file }: Contract, kept: string): 'same' | 'incomplete' | 'changed' {
  const contentOf = (whole: string): string =>
    canonical(parseDocument(whole.split(REFERRED_PARTS)[0] ?? '', file).value);
  if (kept.includes(REFERRED_PARTS) || contentOf(kept) !== contentOf(text)) return 'changed';
  return text.includes(REFERRED_PARTS) ? 'incomplete' : 'same';
}
