import type { ContractReport, RuleResult } from '../../contracts/report.js';
import { describeResult } from './results.js';

/** A suite for each table and a case for each rule. A warning passes, and says so in its output. */
export function junitOf(reports: readonly ContractReport[]): string {
  const suites = reports.flatMap(({ contract, object, rules }) => {
    const name = escaped(`${contract}.${object}`);
    return [
      `  <testsuite name="${name}" ${counts(rules)}>`,
      ...rules.map((rule) => caseOf(name, rule)),
      '  </testsuite>',
    ];
  });
  const all = counts(reports.flatMap(({ rules }) => rules));
  return ['<?xml version="1.0" encoding="UTF-8"?>', `<testsuites ${all}>`, ...suites, '</testsuites>', ''].join('\n');
}

function caseOf(suite: string, result: RuleResult): string {
  const [text, message] = [escaped(describeResult(result)), escaped(result.message ?? '')];
  const body = {
    pass: `<system-out>${text}</system-out>`,
    warn: `<system-out>Warning: ${text}</system-out>`,
    info: `<skipped message="${message}"/>`,
    fail: `<failure message="${message}">${text}</failure>`,
    error: `<error message="${message}">${text}</error>`,
  }[result.outcome];
  return `    <testcase classname="${suite}" name="${escaped(result.rule)}">${body}</testcase>`;
}

function counts(rules: readonly RuleResult[]): string {
  const count = (kind: RuleResult['outcome']): number => rules.filter(({ outcome }) => outcome === kind).length;
  return `tests="${rules.length}" failures="${count('fail')}" errors="${count('error')}" skipped="${count('info')}"`;
}

/** XML cannot hold most control characters, even as references. */
function escaped(text: string): string {
  return text
    .replace(/[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, '\ufffd')
    .replace(/[&<>"\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
