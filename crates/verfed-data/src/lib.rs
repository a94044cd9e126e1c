//! One party's data and its part of a model, in memory. Nothing here opens a file or a socket.
//!
//! A [`table`] of cells gives typed columns. [`bins`] and [`encoding`] turn those into features, a [`model`]
//! scores them, and [`metrics`] compare the scores with a [`target`].

pub mod algebra;
pub mod bands;
pub mod bins;
pub mod concordance;
pub mod cutoffs;
pub mod effects;
pub mod embedding;
pub mod encoding;
pub mod fallback;
pub mod forest;
pub mod gain;
pub mod metrics;
pub mod model;
pub mod objective;
pub mod quality;
pub mod reasons;
pub mod response;
pub mod scorecard;
pub mod scored;
pub mod stability;
pub mod table;
pub mod target;
pub mod trained;
