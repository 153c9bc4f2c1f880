"""An add-on to Magnum's Cluster API drivers. `drivers` holds its entry points."""
