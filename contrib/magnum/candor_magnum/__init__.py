"""An add-on to Magnum's Cluster API drivers. Magnum starts it by loading `entry`."""
