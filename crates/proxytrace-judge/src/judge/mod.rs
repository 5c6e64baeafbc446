//! The entry points: each runs the analysis on one kind of input, and returns a report.

mod filtered;
mod objects;
mod recordings;
mod shared_facts;

pub use filtered::filtered;
pub use objects::objects;
pub use recordings::recordings;
