import type { ErrorCode } from '../error-codes.js';

/** A failure that does not yet know its place. The interpreter turns it into a located UsageError. */
export class TemplateFault extends Error {
  constructor(
    message: string,
    readonly code: ErrorCode = 'template_error',
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
