//! Checks what an operator relies on: monitoring, retention, backups, and recovery from crashes and outages.

mod backups;
mod chaos;
mod monitoring;
mod outages;
mod retention;
mod startup;
mod takeover;
