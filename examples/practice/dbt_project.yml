name: shop
profile: annals_practice
