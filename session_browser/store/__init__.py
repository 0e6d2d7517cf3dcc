"""The archive: peewee models over SQLite, and the queries on them. All of it is synchronous."""
