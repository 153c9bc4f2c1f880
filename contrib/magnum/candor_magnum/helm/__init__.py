"""The add-on for magnum-capi-helm."""
