//! The command line, the routes, the form and jobs all give the same answers.

mod closed_reader;
mod doubtful_addresses;
mod reports;
mod same_answers;
