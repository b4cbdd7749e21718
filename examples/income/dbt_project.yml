name: income
