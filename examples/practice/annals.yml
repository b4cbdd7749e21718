reports:
  revenue:
    model: fct_revenue
    period: month
    key: [region]
    track: true
