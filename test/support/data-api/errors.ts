import type pg from 'pg';

const STATUSES = {
  DatabaseErrorException: 400,
  DatabaseResumingException: 400,
  HttpEndpointNotEnabledException: 400,
  SecretsErrorException: 400,
  StatementTimeoutException: 400,
  UnsupportedResultException: 400,
  ValidationException: 400,
  AccessDeniedException: 403,
  TransactionNotFoundException: 404,
  ThrottlingException: 429,
  InternalServerErrorException: 500,
  ServiceUnavailableError: 503,
  DatabaseUnavailableException: 504,
};

export type ErrorName = keyof typeof STATUSES;

export class ServiceError extends Error {
  readonly status: number;

  constructor(name: ErrorName, message: string) {
    super(message);
    this.name = name;
    this.status = STATUSES[name];
  }
}

export function invalid(message: string) {
  return new ServiceError('ValidationException', message);
}

/** The service joins the parts of an error in either of two ways. */
export function databaseError(error: pg.DatabaseError, separator: string) {
  const parts = { Detail: error.detail, Hint: error.hint, Position: error.position, Where: error.where };
  const labelled = Object.entries(parts).flatMap(([label, text]) => (text ? [`${label}: ${text}`] : []));
  const text = [`${error.severity}: ${error.message}`, ...labelled].join(separator);
  return new ServiceError('DatabaseErrorException', `${text}; SQLState: ${error.code}`);
}
