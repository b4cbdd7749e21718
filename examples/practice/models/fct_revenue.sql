{{ config(materialized='table') }}

select orders.month, customers.region, sum(orders.amount) as revenue
from {{ source('app', 'orders') }} as orders
join {{ source('app', 'customers') }} as customers on customers.id = orders.customer_id
group by 1, 2
