import type { ContractFile, Finding } from '../../contracts/read/read-file.js';
import { AnnalsError, formatLocation, messageWithoutLocation } from '../../errors.js';
import type { Invocation } from '../invocation.js';
import { printable } from '../terminal.js';
import type { ContractAction } from './action.js';
import { contractFiles, manifestIfAny } from './inputs.js';

const STYLES = { error: 'red', warning: 'yellow', notice: 'dim' } as const;

export const lint: ContractAction = async (invocation, names, { strict }) => {
  const { paint } = invocation;
  const read = await withNameErrors(invocation, contractFiles(invocation, names));
  const files = read.map(({ file, contract, findings: found }) => {
    const findings = found.map(({ severity, ...rest }) => ({
      severity: severity === 'uncheckable' ? 'error' : severity,
      ...rest,
    }));
    const valid = findings.every(({ severity }) => severity !== 'error');
    return { file, contract: contract?.id ?? null, valid, findings };
  });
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

/** Adds the error of an object whose name does not fit the project's nodes. Linting needs no project that parses. */
async function withNameErrors(invocation: Invocation, files: ContractFile[]): Promise<ContractFile[]> {
  try {
    if (invocation.options.stack === undefined && files.every(({ contract, soda }) => contract ?? soda)) {
      await manifestIfAny(invocation);
    }
    return files;
  } catch (error) {
    if (!(error instanceof AnnalsError)) throw error;
    const finding = { severity: 'error', path: '/schema', message: messageWithoutLocation(error) } as const;
    return files.map((read) => {
      const own: Finding[] = read.path === error.location?.file ? [{ ...finding, file: read.file }] : [];
      return { ...read, findings: [...read.findings, ...own] };
    });
  }
}
