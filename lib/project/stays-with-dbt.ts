/** Ends the refusal of Python models, custom materializations, Elementary and `--state`. */
export const STAYS_WITH_DBT = 'This stays with dbt, and "annals record" keeps the history of what dbt builds.';
