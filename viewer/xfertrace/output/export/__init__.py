"""A job in the forms that other tools read: tables, SQL, Parquet, CSV and Perfetto."""
