-- A shop. `:orders` stands for the number of orders, from which the other sizes follow.

-- A number from 1 to n. A power above 1 favours the low ones, and one below 1 the high ones.
CREATE FUNCTION skewed(n int, power float) RETURNS int VOLATILE LANGUAGE sql
    AS 'SELECT 1 + floor(n * random() ^ power)::int';

-- Customers and products are numbered by popularity. Most of the busiest customers are businesses
-- in the largest cities, and the city determines the country.
CREATE TABLE customers AS
SELECT id, city, 1 + (city - 1) / 10 AS country, 17 + skewed(60, 1.5) AS age,
       CASE WHEN random() < (CASE WHEN id <= :orders / 200 THEN 0.8 ELSE 0.005 END) THEN 'business'
            WHEN random() < 0.2 THEN 'student' ELSE 'private' END AS segment
FROM (SELECT id, skewed(5 + 195 * id / (:orders / 5), 1) AS city
      FROM generate_series(1, :orders / 5) id) drawn;

-- The first sellers are the oldest, and have the most popular products.
CREATE TABLE sellers AS
SELECT id, skewed(20, 2) AS country, 1990 + 34 * id / (:orders / 200) AS founded
FROM generate_series(1, :orders / 200) id;

-- Popular products are in the first categories, and the price rises with the category.
CREATE TABLE products AS
SELECT id, skewed(1 + (id - 1) / 20, 0.5) AS seller_id, category, category * skewed(30, 1) AS price
FROM (SELECT id, skewed(1 + (29 * sqrt(id / (:orders / 10.0)))::int, 0.3) AS category
      FROM generate_series(1, :orders / 10) id) drawn;

-- Orders grow more frequent over four years, and only recent ones are open.
CREATE TABLE orders AS
SELECT id, skewed(:orders / 5, 4) AS customer_id, skewed(1000, 3) AS total,
       date '2021-01-01' + (1460 * sqrt(id::float / :orders))::int AS placed,
       CASE WHEN id > 0.95 * :orders AND random() < 0.6 THEN 'open'
            WHEN random() < 0.05 THEN 'returned' ELSE 'delivered' END AS status
FROM generate_series(1, :orders) id;

CREATE TABLE items AS
SELECT id, (id + 1) / 2 AS order_id, skewed(:orders / 10, 4) AS product_id, skewed(20, 4) AS quantity
FROM generate_series(1, 2 * :orders) id;

CREATE TABLE reviews AS
SELECT id, skewed(:orders / 10, 4) AS product_id, skewed(:orders / 5, 2) AS customer_id,
       6 - skewed(5, 2) AS stars
FROM generate_series(1, :orders / 2) id;

ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE sellers ADD PRIMARY KEY (id);
ALTER TABLE products ADD PRIMARY KEY (id), ADD FOREIGN KEY (seller_id) REFERENCES sellers;
ALTER TABLE orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer_id) REFERENCES customers;
ALTER TABLE items ADD PRIMARY KEY (id), ADD FOREIGN KEY (order_id) REFERENCES orders,
    ADD FOREIGN KEY (product_id) REFERENCES products;
ALTER TABLE reviews ADD PRIMARY KEY (id), ADD FOREIGN KEY (product_id) REFERENCES products,
    ADD FOREIGN KEY (customer_id) REFERENCES customers;

CREATE INDEX ON customers (city);
CREATE INDEX ON products (seller_id);
CREATE INDEX ON products (category);
CREATE INDEX ON orders (customer_id);
CREATE INDEX ON orders (placed);
CREATE INDEX ON items (order_id);
CREATE INDEX ON items (product_id);
CREATE INDEX ON reviews (product_id);
CREATE INDEX ON reviews (customer_id);

-- The planner is told which columns of a table go together. Across tables it cannot be told.
CREATE STATISTICS places ON city, country FROM customers;
CREATE STATISTICS prices ON category, price FROM products;
CREATE STATISTICS progress ON placed, status FROM orders;
