//! The trace file: events as JSON Lines. `docs/trace-format.md` describes it.

pub mod anonymize;
pub(crate) mod folder;
mod input;
#[cfg(feature = "node")]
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

pub(crate) use input::Input;
pub use input::open;
#[cfg(feature = "node")]
pub(crate) use latest::{Latest, latest};
pub(crate) use loader::Loader;
pub use loader::{load, load_with};
pub use opening::next_segment;
pub(crate) use period::Period;
pub use reader::{Reader, Recording};
pub(crate) use thinning::Thinning;
pub use writer::Writer;

/// The JSON Schema of one line.
pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(crate::event::Event).as_value())
}
