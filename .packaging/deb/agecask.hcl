# The daemon's host configuration. Every setting is optional:
# see /usr/share/doc/agecask/docs/guides/daemon.md.
