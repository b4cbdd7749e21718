import { AnnalsError, hasErrorName, messageOf, UsageError } from '../../errors.js';

const BAD_CREDENTIALS =
  /^(ExpiredToken|InvalidClientTokenId|UnrecognizedClient|InvalidSignature|SignatureDoesNotMatch)/;

/** For the `catch` of an SDK call. `action` is its name in IAM. */
export function explainAws(action: string, subject: string): (cause: unknown) => never {
  return (cause) => {
    const name = cause instanceof Error ? cause.name : '';
    const reason = (messageOf(cause) || name).replace(/\.$/, '');
    if (/^Region is missing/.test(reason)) {
      throw new UsageError(
        'no_region',
        '--stack needs a region. Set AWS_REGION, or AWS_PROFILE to a profile that has one.',
      );
    }
    if (/^(Credentials|Token)ProviderError$/.test(name) || BAD_CREDENTIALS.test(name)) {
      throw new UsageError(
        'no_credentials',
        `--stack needs valid AWS credentials: ${reason}. Set AWS_PROFILE, or sign in again, as with aws sso login.`,
        { cause },
      );
    }
    if (name.startsWith('AccessDenied')) {
      throw new AnnalsError('access_denied', `You need the right ${action} on ${subject}. AWS said: ${reason}.`, {
        cause,
      });
    }
    throw new AnnalsError('aws_failed', `${action} failed on ${subject}: ${reason}.`, { cause });
  };
}

/** Whether the Data API refused a call because the caller may not use the secret that it named. */
export function isLoginDenied(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  return ['AccessDeniedException', 'SecretsErrorException'].some((name) => hasErrorName(cause, name));
}

/** `fetch` says only "fetch failed", and keeps the reason in the cause. */
export function reasonOf(error: unknown): string {
  return messageOf(error instanceof TypeError && error.cause ? error.cause : error);
}
