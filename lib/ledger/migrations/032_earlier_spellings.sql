-- functions: 8b1ba0ae30bed168
-- functions: 3675cb60f86a948d
-- With a type, the row has a value: its key was not in the source in the run in which the query's column left that type.
alter table annals.unread_cells add earlier_type text;
