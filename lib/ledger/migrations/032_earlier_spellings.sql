-- functions: 67c3dd3d48b863d8
-- With a type, the row has a value: its key was not in the source in the run in which the query's column left that type.
alter table annals.unread_cells add earlier_type text;
