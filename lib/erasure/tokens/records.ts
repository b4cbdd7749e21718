/** Turns what the search found into the records of an erasure, which hold hashes in the place of values and keys. */
import { LEDGER_PLACE } from '../../archive/replace/token-steps.js';
import { describeRelation } from '../../database/sql.js';
import { sha256 } from '../../files/text/hash.js';
import { hasRole } from '../../history/columns.js';
import type { LedgerText } from '../../ledger/erased-contents.js';
import type { RecordedRule, RecordedToken, TokenErasure } from '../../ledger/token-erasures.js';
import { laterTies } from '../later-ties.js';
import type { Person } from '../search/find-person.js';
import type { Finding, FoundRule } from '../search/findings.js';
import { hashesOf } from '../search/hashed-ids.js';
import { joinKey } from '../search/rows.js';
import { firstWord, fold, isSoughtWithin, isTextual, spellingsOf, type Value } from '../search/values.js';
import type { Tokens } from './choose-tokens.js';
import type { EarlierTokens } from './earlier-tokens.js';
import { LONGEST_TEXT_TOKEN, lengthLimit } from './token-forms.js';

/** The snapshot's record comes first. The places that are no history table have theirs in its batch. */
export function erasureRecords(
  person: Person,
  texts: readonly LedgerText[],
  tokens: Tokens,
  earlier: EarlierTokens,
): TokenErasure[] {
  const ofValues = [...tokens.byValue].filter(([value]) => !value.hashedFrom);
  const shared = {
    table_id: person.key.snapshot.history?.id ?? '',
    salt: earlier.salt,
    tokens: ofValues.flatMap(([value, token]) => recordedTokens(value, token, earlier)),
  };
  const ofPlaces = person.findings.filter(isChangeable).map((finding): TokenErasure => {
    const { history, relation, upload, columns } = finding.place;
    const record = {
      ...shared,
      rules: finding.rules.map((rule) => recordedRule(rule, tokens, earlier)),
      tokens: [...shared.tokens, ...idTokens(finding, tokens, earlier)],
    };
    if (history) return { ...record, table_id: history.id, place: '', changed: {} };
    const changed = { upload, relation, columns: columns.map(({ id, name, type }) => ({ id, name, type })) };
    // Such a table may have other columns at the next erasure, so its rules are not joined with earlier ones.
    const name = relation ? describeRelation(relation) : upload;
    return { ...record, place: `${name} ${sha256(JSON.stringify(record)).slice(0, 16)}`, changed };
  });
  const idsOf = (kind: LedgerText['kind']): string[] => [
    ...new Set(texts.flatMap((one) => (one.kind === kind ? one.id : []))),
  ];
  const ofLedger = {
    ...shared,
    place: LEDGER_PLACE,
    rules: ofPlaces[0]?.rules.filter(({ reach }) => reach === 'own') ?? [],
    tokens: [...shared.tokens, ...hashTokens(person, tokens, earlier)],
    changed: {
      texts: idsOf('sql'),
      contracts: idsOf('contract'),
      runs: idsOf('run'),
      ties: laterTies(person, earlier, tokens.replace),
    },
  };
  return [...ofPlaces, ofLedger];
}

export function isChangeable({ place, rules }: Finding): boolean {
  return place.kind !== 'copy' && rules.length > 0;
}

function recordedRule(
  { column, reach, within, tie, original }: FoundRule,
  tokens: Tokens,
  earlier: EarlierTokens,
): RecordedRule {
  const keys = (tie?.keys ?? []).flatMap((parts) => [parts, parts.map(tokens.replace)]);
  const hasRoom = (type: string): boolean =>
    isTextual(type) && !/^jsonb?$|\[\]$/.test(type) && lengthLimit(type) >= LONGEST_TEXT_TOKEN;
  return {
    column: column.id,
    reach,
    within,
    tie: tie?.columns.map(({ id }) => id) ?? [],
    derives: original !== undefined && [column, original].every(({ types: [type = ''] }) => hasRoom(type)),
    keys: [...new Set(keys.map((parts) => earlier.hash(joinKey(parts))))].sort(),
    fallback: original ? tokens.fallbackOf(original) : null,
  };
}

/** One for each spelling, and one by which the token stays itself. */
function recordedTokens(value: Value, token: string, earlier: EarlierTokens): RecordedToken[] {
  const spellings = spellingsOf(value).map((spelling) => {
    const first = isSoughtWithin(value) ? firstWord(spelling) : undefined;
    const span = first && {
      word: earlier.hash(first.word).slice(0, 4),
      wordLength: first.word.length,
      lead: first.lead,
      length: [...spelling].length,
    };
    return { hash: earlier.hash(spelling), token, isCommon: !value.isDistinctive, ...span };
  });
  return [...spellings, { hash: earlier.hash(fold(token)), token, isCommon: true }];
}

/** For the hashes of a distinctive value alone, which a later table may have. */
function hashTokens({ values }: Person, { replace }: Tokens, earlier: EarlierTokens): RecordedToken[] {
  const distinctive = values.filter(({ isDistinctive, hashedFrom }) => isDistinctive && !hashedFrom);
  return distinctive.flatMap((value) => {
    const ofToken = hashesOf({ ...value, text: replace(value.text) });
    return hashesOf(value).map(({ text }, index) => ({
      hash: earlier.hash(text),
      token: ofToken[index]?.text ?? '',
      isCommon: false,
    }));
  });
}

/** For the ids that a place holds, and for the hashes by which the sightings know them. */
function idTokens({ place, columns }: Finding, { byValue }: Tokens, earlier: EarlierTokens): RecordedToken[] {
  const sighting = (id: string): string => sha256(place.history?.id + id).slice(0, 16);
  const pairs = new Map<string, string>();
  const common = new Set<string>();
  for (const { column, whole } of columns) {
    for (const value of [...whole].filter(({ hashedFrom }) => hashedFrom)) {
      const token = fold(byValue.get(value) ?? '');
      pairs.set(fold(value.text), token);
      if (!value.isDistinctive) common.add(fold(value.text));
      if (hasRole(column, 'scd_id')) pairs.set(sighting(value.text), sighting(token));
    }
  }
  // The source still has the id that an earlier erasure replaced with the one that goes now.
  const carried = earlier.erasures
    .filter((erasure) => erasure.table_id === place.history?.id && erasure.place === '')
    .flatMap((erasure) => erasure.tokens)
    .flatMap((one) => (pairs.has(one.token) ? { ...one, token: pairs.get(one.token) ?? '' } : []));
  return [
    ...carried,
    ...[...pairs].map(([id, token]) => ({ hash: earlier.hash(id), token, isCommon: common.has(id) })),
  ];
}
