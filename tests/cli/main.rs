//! The `verfed` binary, run as its users run it.

mod alignment;
mod binning;
mod columns;
mod consortium;
mod deployment;
mod engines;
mod features;
mod files;
mod fitting;
mod formats;
mod guards;
mod ids;
mod labels;
mod later_files;
mod ledger;
mod monitoring;
mod preflight;
mod privacy;
mod reading;
mod rehearsal;
mod respelling;
mod resuming;
mod serving;
mod synthetic;
mod trees;
mod workspace;
