import { formatLocation } from '../../errors.js';
import { printable } from '../terminal.js';
import type { ContractAction } from './action.js';
import { contractFiles } from './inputs.js';

const STYLES = { error: 'red', warning: 'yellow', notice: 'dim' } as const;

export const lint: ContractAction = async (invocation, names, { strict }) => {
  const { paint } = invocation;
  const files = contractFiles(invocation, names).map(({ file, contract, findings }) => ({
    file,
    contract: contract?.id ?? null,
    valid: findings.every(({ severity }) => severity !== 'error'),
    findings,
  }));
  const findings = files.flatMap((file) => file.findings);
  const [errors = 0, warnings = 0] = ['error', 'warning'].map(
    (kind) => findings.filter(({ severity }) => severity === kind).length,
  );
  const failed = errors + (strict ? warnings : 0) > 0;
  const lines = findings.map(
    (finding) =>
      `${printable(formatLocation(finding))}: ${paint(STYLES[finding.severity], `${finding.severity}:`)} ${printable(finding.message)}`,
  );
  const summary = `Files: ${files.length}. Errors: ${errors}. Warnings: ${warnings}.`;
  return {
    json: { status: failed ? 'fail' : 'pass', files },
    text: [...lines, paint(failed ? 'red' : 'bold', summary)].join('\n'),
    failed,
  };
};
