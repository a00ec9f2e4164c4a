//! Settings: one table drives the config file, the command line and CONFIG.
