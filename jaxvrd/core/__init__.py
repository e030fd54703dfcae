"""The base of all other packages: records, geometry, settings, errors, limits, devices and hosts.

JAX takes a second to import, and reading or searching results does not need it. So `arrays`, `geometry` and `settings`
import it only in the functions that use it.
"""
