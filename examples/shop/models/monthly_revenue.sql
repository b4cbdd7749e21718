{{ config(materialized='table') }}

select
    to_char(orders.ordered_on, 'YYYY-MM') as month,
    products.category,
    sum(orders.quantity * products.price) as revenue
from {{ ref('orders_snapshot') }} as orders
join {{ ref('products_snapshot') }} as products using (product_id)
where orders.dbt_valid_to is null and products.dbt_valid_to is null
group by 1, 2
