//! The trace file: events as JSON Lines. `docs/trace-format.md` describes it.

pub mod anonymize;
mod clock_steps;
mod decoding;
mod end_thinning;
pub mod folder;
mod input;
mod latest;
mod line;
mod loader;
mod period;
mod reader;
mod segment_joiner;
mod segment_start;
#[cfg(test)]
mod tests;
mod thinning;
mod unknown_values;
mod window;
mod writer;

pub use end_thinning::EndThinning;
pub use input::{Input, open};
pub use latest::{LatestRecording, latest};
pub use loader::Loader;
pub use period::Period;
pub use reader::{Reader, Recording};
pub use segment_start::next_segment;
pub use thinning::Thinning;
pub use writer::Writer;

/// The JSON Schema of one line.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(proxytrace_core::event::Event).as_value())
}
