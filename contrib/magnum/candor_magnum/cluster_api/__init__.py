"""The add-on for magnum-cluster-api."""
