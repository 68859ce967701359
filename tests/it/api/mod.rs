//! Stores modules, looks up addresses, and runs jobs and comparisons over HTTP.

mod comparisons;
mod errors;
mod jobs;
mod limits;
mod lookups;
mod modules;
mod openapi;
mod paging;
mod twins;
