"""What every other package stands on: records, geometry, settings, errors, limits, devices and hosts."""
