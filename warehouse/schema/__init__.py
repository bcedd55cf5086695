"""The warehouse's tables, declared as SQLModel classes.

To add tables, add a module to this package; `warehouse.schema.registry` discovers it. A method's
module is named after its study key, and declares both its public and its private tables.
"""
