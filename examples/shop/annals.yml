schema: shop

jobs:
  nightly:
    schedule: cron(0 4 * * ? *)
    command: build
    timeout: 1h
  audit:
    schedule: cron(0 5 ? * SUN *)
    command: verify

reports:
  revenue:
    model: monthly_revenue
    period: month
    key: [category]
