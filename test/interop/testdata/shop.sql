-- The database that Debezium captures, and the procedures that change it.
CREATE EXTENSION hstore;
CREATE TYPE mood AS ENUM ('sad', 'fine');

-- A column of each common type.
CREATE TABLE kinds (
  id integer PRIMARY KEY, memo text,
  flag boolean, small smallint, medium integer, big bigint, single real, wide double precision,
  price numeric(10,2), exact numeric(38,10), huge numeric(60,20), free numeric, cash money,
  padded char(5), short varchar(20), words text, raw bytea, bits bit(12), uid uuid, feeling mood,
  day date, clock time, zoned_clock timetz, millis timestamp(3), micros timestamp, instant timestamptz, span interval,
  doc json, tree jsonb, page xml, pairs hstore, address inet, period int4range,
  numbers integer[], names text[], prices numeric(10,2)[], days date[]
);
INSERT INTO kinds (id) VALUES (1);
INSERT INTO kinds VALUES
  (2, 'usual', true, 7, 1000, 1790000000000000001, 0.1, 0.30000000000000004,
   19.99, 1.5, 2.25, 3.14159, 12.34,
   'ab', '02134', 'Zoë said "hi" \ 😀', '\xdeadbeef', B'101000000011', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'fine',
   '2024-02-29', '09:30:00.5', '09:30:00+02', '2024-03-10 02:30:00.123', '2024-03-10 02:30:00.123456', '2024-03-10 02:30:00.123456-05', '3 days 04:05:06.789',
   '{"b": 1, "a": [true, null]}', '{"id": 12345678901234567890, "ratio": 1.10}', '<a b="c">d</a>', 'a=>1, b=>NULL', '192.0.2.1/24', '[1,5)',
   '{1,NULL,3}', '{a,"b,c",NULL}', '{1.50,-2.25}', '{2024-02-29,1969-12-31}'),
  (3, 'least', false, -32768, -2147483648, -9223372036854775808, -3.4028235e38, -1.7976931348623157e308,
   -99999999.99, -9999999999999999999999999999.9999999999, -9999999999999999999999999999999999999999.99999999999999999999, -99999999999999999999, -92233720368547758.08,
   '', '', '', '', B'000000000000', '00000000-0000-0000-0000-000000000000', 'sad',
   '0001-01-01', '00:00:00', '00:00:00+00', '0001-01-01 00:00:00', '0001-01-01 00:00:00', '0001-01-01 00:00:00+00', '-100000 days',
   '[]', '{}', '', '', '::', 'empty',
   '{}', '{}', '{}', '{}'),
  (4, 'greatest', true, 32767, 2147483647, 9223372036854775807, 3.4028235e38, 1.7976931348623157e308,
   99999999.99, 9999999999999999999999999999.9999999999, 9999999999999999999999999999999999999999.99999999999999999999, 99999999999999999999, 92233720368547758.07,
   'ééééé', repeat('😀', 20), E'tab\t line\n bell\007 \u2028', '\x00ff00', B'111111111111', 'ffffffff-ffff-ffff-ffff-ffffffffffff', 'fine',
   '9999-12-31', '23:59:59.999999', '23:59:59.999999-12', '9999-12-31 23:59:59.999', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999999+00', '100000 days',
   '"text"', '42', '<é/>', '"k,\"1"=>"v=>2"', '2001:db8::1', '[-2147483648,2147483647)',
   '{-2147483648,2147483647}', '{"","NULL"}', '{99999999.99}', '{0001-01-01,9999-12-31}');
INSERT INTO kinds (id, memo, single, wide, free, day, millis, micros, instant) VALUES
  (5, 'infinite', 'Infinity', 'Infinity', 0, 'infinity', 'infinity', 'infinity', 'infinity'),
  (6, 'minus infinite', '-Infinity', '-Infinity', 1e10, '-infinity', '-infinity', '-infinity', '-infinity'),
  (7, 'no number, and just before 1970', 'NaN', 'NaN', -0.5, '1969-12-31', '1969-12-31 23:59:59.999', '1969-12-31 23:59:59.999999', '1969-12-31 23:59:59.999999+00'),
  (8, 'tiny', 1e-45, 5e-324, 0.000000000000001, '1970-01-01', '1970-01-01', '1970-01-01 00:00:00.000001', '1970-01-01 00:00:00+00');

-- EXTERNAL keeps values from being compressed, so those of over 2 kB are stored apart from their rows (TOAST).
-- An update that leaves them alone does not carry them.
CREATE TABLE documents (
  id integer PRIMARY KEY, memo text,
  body text, scan bytea, tree jsonb, page xml, pairs hstore, names text[], numbers integer[], bigs bigint[], uids uuid[],
  doc json, days date[], scans bytea[], trees jsonb[], terms tsvector
);
CREATE TABLE order_lines (
  shop text, day date, price numeric(10,2), id integer, memo text, body text,
  PRIMARY KEY (shop, day, price, id)
);
-- Its events are flattened by ExtractNewRecordState.
CREATE TABLE customers (id integer PRIMARY KEY, memo text, body text DEFAULT 'none', born date, balance numeric(12,2), seen timestamptz);
-- Its events carry the whole row as it was before. Otherwise Debezium would send null for unchanged large prices.
CREATE TABLE carts (id integer PRIMARY KEY, memo text, body text DEFAULT 'none', prices numeric(10,2)[]);
ALTER TABLE carts REPLICA IDENTITY FULL;

DO $$
DECLARE c record;
BEGIN
  FOR c IN SELECT attrelid::regclass AS tab, attname FROM pg_attribute
           WHERE attrelid = ANY ('{documents,order_lines,customers,carts}'::regclass[]) AND attstorage = 'x' AND attname NOT IN ('memo', 'shop') LOOP
    EXECUTE format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL', c.tab, c.attname);
  END LOOP;
END $$;

-- Its changes only show how far Debezium has read.
CREATE SCHEMA other;
CREATE TABLE other.ticks (id serial PRIMARY KEY);

CREATE SEQUENCE ids START 100;
CREATE FUNCTION below(n integer) RETURNS integer LANGUAGE sql AS 'SELECT floor(random() * n)::integer';
CREATE FUNCTION word() RETURNS text LANGUAGE sql AS 'SELECT md5(random()::text)';
CREATE FUNCTION large() RETURNS text LANGUAGE sql AS 'SELECT repeat(word(), 80)';

CREATE PROCEDURE add_row(tab text) LANGUAGE plpgsql AS $$
DECLARE n integer := nextval('ids');
BEGIN
  CASE tab
  WHEN 'documents' THEN
    INSERT INTO documents VALUES (n, word(), large(), large()::bytea, jsonb_build_object('text', large()), xmlelement(name p, large()), hstore('text', large()),
      ARRAY[large(), word()], array_fill(n, '{600}'), array_fill(n::bigint, '{300}'), array_fill(word()::uuid, '{150}'),
      to_json(large()), array_fill(date '2020-01-01' + n, '{600}'), ARRAY[large()::bytea], ARRAY[to_jsonb(large())],
      (SELECT array_to_tsvector(array_agg(word())) FROM generate_series(1, 70)));
  WHEN 'order_lines' THEN
    INSERT INTO order_lines VALUES ((ARRAY['a', 'a","b', 'Zoë \ 1', '7'])[1 + below(4)], date '1969-12-30' + below(4), below(4) * 2.5, n, word(), large());
  WHEN 'customers' THEN
    INSERT INTO customers VALUES (n, word(), large(), date '1950-01-01' + below(20000), below(100000) / 100.0, to_timestamp(below(2000000000)));
  WHEN 'carts' THEN
    INSERT INTO carts VALUES (n, word(), large(), array_fill(n / 4.0, '{300}'));
  END CASE;
END $$;

-- Makes so many random changes, a few in each transaction.
CREATE PROCEDURE work(seed double precision, changes integer) LANGUAGE plpgsql AS $$
DECLARE tab text; chosen integer; unused integer; dice integer;
BEGIN
  PERFORM setseed(seed);
  FOR i IN 1..changes LOOP
    tab := (ARRAY['documents', 'order_lines', 'customers', 'carts'])[1 + below(4)];
    dice := below(20);
    EXECUTE format('SELECT id FROM (SELECT id FROM %I ORDER BY id) ids ORDER BY random() LIMIT 1', tab) INTO chosen;
    -- A key that was given up is taken again, half of the time.
    EXECUTE format('SELECT min(n) FROM generate_series(1, 1000) n WHERE n NOT IN (SELECT id FROM %I)', tab) INTO unused;
    IF below(2) = 0 THEN unused := nextval('ids'); END IF;
    IF chosen IS NULL OR dice < 4 THEN
      CALL add_row(tab);
    ELSIF dice < 6 THEN
      EXECUTE format('DELETE FROM %I WHERE id = $1', tab) USING chosen;
    ELSIF dice < 10 THEN
      EXECUTE format('UPDATE %I SET id = $2 WHERE id = $1', tab) USING chosen, unused;
    ELSIF dice < 13 THEN
      EXECUTE format('UPDATE %I SET body = $2 WHERE id = $1', tab) USING chosen, (ARRAY[large(), word(), NULL])[1 + below(3)];
    ELSE
      EXECUTE format('UPDATE %I SET memo = $2 WHERE id = $1', tab) USING chosen, word();
    END IF;
    IF below(3) = 0 THEN COMMIT; END IF;
  END LOOP;
END $$;

CALL work(0, 40);
