//! The trace file: events as JSON Lines. `docs/trace-format.md` describes it.

pub mod anonymize;
pub mod folder;
mod input;
mod latest;
mod loader;
mod opening;
mod period;
mod reader;
mod splice;
mod stand_ins;
mod steps;
#[cfg(test)]
mod tests;
mod text;
mod thinning;
mod window;
mod writer;

pub use input::{Input, open};
pub use latest::{Latest, latest};
pub use loader::Loader;
pub use opening::next_segment;
pub use period::Period;
pub use reader::{Reader, Recording};
pub use thinning::Thinning;
pub use writer::Writer;

/// The JSON Schema of one line.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(proxytrace_core::event::Event).as_value())
}
