//! Opens the data that earlier releases stored, which is kept in `testdata/stored`.

mod format_1;
mod recording;
